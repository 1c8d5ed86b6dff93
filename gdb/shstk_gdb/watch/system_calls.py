"""Writes by the kernel, which fire no watchpoint.

Python cannot set a hidden catchpoint. So the slots are compared around each call of the C library's
functions that have the kernel fill a buffer of any length.
"""

import contextlib
import itertools

import gdb

from ..tripwire import Tripwire
from . import functions
from .guards import Guard, Guards, physical_frames

# stdio reads through the second in glibc, and through readv in musl.
READERS = "read __read_nocancel pread64 readv preadv recv recvfrom recvmsg readlink getrandom"


class SystemCalls:
    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self._tripwires: dict[int, Tripwire] = {}  # by address: starts, and where calls return to
        self._before: dict[int, dict[Guard, int]] = {}  # by thread, for a call under way

    def clear(self) -> None:
        self._before.clear()
        while self._tripwires:
            if (tripwire := self._tripwires.popitem()[1]).is_valid():
                tripwire.delete()

    def lay_tripwires(self) -> None:
        for reader in READERS.split():
            for start, name in functions.starts_by_name(reader).items():
                if start in self._tripwires or "::" in name:
                    continue
                with contextlib.suppress(gdb.error):  # It is tried again once it is relocated.
                    gdb.selected_inferior().read_memory(start, 1)
                    self._tripwires[start] = Tripwire(self._on_call, f"*{start:#x}")

    def _on_call(self) -> None:
        values = self._before[gdb.selected_thread().global_num] = self._guards.watched_values()
        for caller in itertools.islice(physical_frames(), 1, 2 if values else 0):
            if caller.pc() not in self._tripwires:
                self._tripwires[caller.pc()] = Tripwire(self._on_return, f"*{caller.pc():#x}")

    def _on_return(self) -> bool:
        before = self._before.pop(gdb.selected_thread().global_num, None)
        return before is not None and self._guards.check_system_call(before)

"""Spares the user a stop at each failed dlopen or dlsym.

The loader reports such a failure by a longjmp that leaves the shadow stack behind. The next return
faults, and the runtime's handler puts it right. GDB cannot ignore a signal on a condition, and to
ignore SIGSEGV even for a moment could hide another thread's crash. So this drops the abandoned
entries itself, just before that return, and no signal is raised.
"""

import contextlib
import re
from dataclasses import dataclass

import gdb

from . import arch, inferior, native
from .inferior import WORD, word_at
from .tripwire import Tripwire

JUMPS = ("_dl_signal_exception", "_dl_signal_error")
CATCHER = "_dl_catch_exception"
RUNTIME = "_shstk_debug_recovered"
MAX_DEPTH = 256  # of the calls between the catcher and the jump


def _is_defined(symbol: str) -> bool:
    # Not by a command: one that fails inside an event handler ends GDB's wait for the program.
    with contextlib.suppress(gdb.error):
        return gdb.parse_and_eval(symbol) is not None
    return False


def _find_catcher() -> "gdb.Frame | None":
    frame = gdb.newest_frame()
    for _ in range(MAX_DEPTH):
        if frame is None or frame.name() in (CATCHER, f"__GI_{CATCHER}"):
            return frame
        frame = frame.older()
    return None


def _returns_of(frame: gdb.Frame) -> list[int]:
    """The addresses of its function's return instructions."""
    listing = inferior.output_of(f"disassemble {frame.pc():#x}")
    return [int(at, 16) for at in re.findall(r"(0x[0-9a-f]+) <.*>:\s+(?:\w+ )?ret\b", listing)]


@dataclass
class Return:
    """The stack pointer and program counter that a return leaves."""

    sp: int
    target: int


def _return_at(frame: gdb.Frame) -> Return:
    sp, link = int(frame.read_register("sp")), arch.of(frame).link
    return Return(sp, int(frame.read_register(link))) if link else Return(sp + WORD, word_at(sp))


class Watch:
    def __init__(self) -> None:
        self._at_jumps: dict[str, Tripwire] = {}
        self._at_returns: dict[int, Tripwire] = {}
        self._jumps: dict[int, Return] = {}  # the catcher's, by thread

    def on_new_objfile(self, _event: object = None) -> None:
        if len(self._at_jumps) == len(JUMPS) or inferior.connection_type() != "native":
            return
        if native.machine_has_shadow_stack() and _is_defined(RUNTIME):
            for name in JUMPS:
                if name not in self._at_jumps and _is_defined(name):
                    self._at_jumps[name] = Tripwire(self._on_jump, f"-function {name}")

    def _on_jump(self) -> None:
        tid = inferior.thread_id(gdb.selected_thread())
        # Without the runtime the program would die of this, and GDB should show that.
        is_protected = native.read_shadow_pointer(tid) and _is_defined(RUNTIME)
        catcher = _find_catcher() if is_protected else None
        caller = catcher.older() if catcher else None
        if catcher is None or caller is None:
            return
        self._jumps[tid] = Return(int(caller.read_register("sp")), caller.pc())
        for address in _returns_of(catcher):
            if address not in self._at_returns:
                self._at_returns[address] = Tripwire(self._on_return, f"*{address:#x}")
            self._at_returns[address].enabled = True

    def _on_return(self) -> None:
        tid = inferior.thread_id(gdb.selected_thread())
        jump, coming = self._jumps.get(tid), _return_at(gdb.newest_frame())
        if jump is None or coming.sp != jump.sp:
            return
        del self._jumps[tid]
        for tripwire in self._at_returns.values():
            tripwire.enabled = bool(self._jumps)  # every successful dlsym passes here too
        pointer = native.read_shadow_pointer(tid)
        if not pointer or coming != jump:
            return
        # A glibc that knows of shadow stacks has popped them already, and the first entry matches.
        for entry in range(pointer, pointer + MAX_DEPTH * WORD, WORD):
            if word_at(entry) == jump.target:
                native.write_shadow_pointer(tid, entry)
                return

    def forget_addresses(self, _event: object) -> None:
        self._jumps.clear()
        while self._at_returns:
            if (tripwire := self._at_returns.popitem()[1]).is_valid():
                tripwire.delete()


def install() -> None:
    watch = Watch()
    gdb.events.new_objfile.connect(watch.on_new_objfile)
    gdb.events.exited.connect(watch.forget_addresses)
    gdb.events.clear_objfiles.connect(watch.forget_addresses)
    watch.on_new_objfile()

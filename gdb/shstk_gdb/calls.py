"""Function calls in the inferior, as by `print f()`, where GDB lacks the shadow stack pointer.

Such a GDB makes up a return address, but no shadow entry for it, so the function's return faults.
For a process on GDB's own machine, this pushes the entry. Through a gdbserver that does not pass
the pointer on, nothing can, so GDB is made to refuse the call.
"""

import contextlib
import re
from dataclasses import dataclass

import gdb
import gdb.unwinder

from . import arch, inferior, native, output
from .inferior import WORD
from .tripwire import Tripwire


def _gdb_has_pointer() -> bool:
    """From version 17 GDB may know the shadow stack pointer, and then pushes the entry itself."""
    current = gdb.selected_inferior()
    name = arch.of(current).shadow_pointer
    return any(register.name == name for register in current.architecture().registers())


def _count_dummy_frames(tid: int) -> int:
    """Each is a call that GDB has under way in the thread."""
    listing = inferior.output_of("maintenance print dummy-frames")
    return len(re.findall(rf"ptid=\d+\.{tid}\.", listing))


@dataclass
class Call:
    tid: int
    pc: int  # The thread had this program counter and shadow stack pointer before.
    shadow_pointer: int
    depth: int  # It counts GDB's calls in the thread, up to this one.


class Unfinished(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Drops the entries of calls that stopped midway, once GDB has dropped their frames.

    GDB does that for `return`, by putting back the registers that it knows. It has no event for it,
    but then unwinds afresh. So this unwinder claims no frame, and is enabled only while there is
    such a call.
    """

    def __init__(self) -> None:
        super().__init__("shstk-calls")
        self.enabled = False
        self._calls: list[Call] = []

    def add(self, call: Call) -> None:
        self._calls.append(call)
        self.enabled = True

    def clear(self) -> None:
        self._calls.clear()
        self.enabled = False

    def __call__(self, _pending: gdb.PendingFrame) -> None:
        for call in reversed(self._calls.copy()):
            with contextlib.suppress(gdb.error, OSError):
                if _count_dummy_frames(call.tid) < call.depth:
                    # After a longjmp out of the call, the thread is elsewhere, and is left alone.
                    if native.read_registers(call.tid).pc == call.pc:
                        native.write_shadow_pointer(call.tid, call.shadow_pointer)
                    self._calls.remove(call)
        self.enabled = bool(self._calls)


class Entry:
    """Pushes one call's entry, at the function's first instruction.

    GDB's event for the call comes too early, before the return address has been chosen.
    """

    def __init__(self, call: Call, function: int) -> None:
        self.call = call
        self.is_pushed = False
        self.tripwire = Tripwire(self._push, f"*{function:#x}")

    def _push(self) -> None:
        tid, pointer = self.call.tid, self.call.shadow_pointer - WORD
        if self.is_pushed or inferior.thread_id(gdb.selected_thread()) != tid:
            return
        if _count_dummy_frames(tid) != self.call.depth:
            return  # GDB gave the call up, and this is one of the program's own.
        registers = native.read_registers(tid)
        address = inferior.word_at(registers.sp) if registers.link is None else registers.link
        native.write_word(tid, pointer, address)
        native.write_shadow_pointer(tid, pointer)
        self.is_pushed = True


class NativeCalls:
    def __init__(self) -> None:
        self.unfinished = Unfinished()
        self._entries: list[Entry] = []  # A breakpoint's condition may make a call within a call.
        self._was_signalled = False

    def on_call(self, event: "gdb.InferiorCallPreEvent | gdb.InferiorCallPostEvent") -> None:
        if inferior.connection_type() != "native" or not native.machine_has_shadow_stack():
            return
        tid = int(event.ptid[1] or event.ptid[0])
        with contextlib.suppress(gdb.error, gdb.GdbError, OSError):
            if isinstance(event, gdb.InferiorCallPreEvent):
                self._begin(tid, int(event.address))
            else:
                self._end(tid)

    def _begin(self, tid: int, function: int) -> None:
        # GDB may give a call up before it starts, as for a wrong argument, with no further event.
        for entry in [each for each in self._entries if not each.is_pushed]:
            self._remove(entry)
        self._was_signalled = False
        pointer = native.read_shadow_pointer(tid)
        if pointer and not _gdb_has_pointer():
            call = Call(tid, native.read_registers(tid).pc, pointer, _count_dummy_frames(tid) + 1)
            self._entries.append(Entry(call, function))

    def _end(self, tid: int) -> None:
        if self._entries and self._entries[-1].call.tid == tid:
            call = self._entries[-1].call
            self._remove(self._entries[-1])
            if native.read_shadow_pointer(tid) in (0, call.shadow_pointer):
                return
            if self._is_about_to_be_dropped():
                native.write_shadow_pointer(tid, call.shadow_pointer)
            else:
                self.unfinished.add(call)

    def _is_about_to_be_dropped(self) -> bool:
        """GDB need not unwind after that, and the next command may be `detach`."""
        if self._was_signalled:
            return bool(gdb.parameter("unwindonsignal"))
        is_in_terminate = gdb.newest_frame().name() in ("std::terminate", "std::terminate()")
        return is_in_terminate and bool(gdb.parameter("unwind-on-terminating-exception"))

    def on_stop(self, event: gdb.StopEvent) -> None:
        self._was_signalled = isinstance(event, gdb.SignalEvent)

    def _remove(self, entry: Entry) -> None:
        self._entries.remove(entry)
        if entry.tripwire.is_valid():
            entry.tripwire.delete()

    def forget(self, _event: object) -> None:
        self.unfinished.clear()
        while self._entries:
            self._remove(self._entries[-1])


def _read_remote_file(path: str) -> str:
    import tempfile  # which is slow to load, and GDB imports this file as it starts

    with tempfile.NamedTemporaryFile("r", errors="replace") as copy:
        inferior.output_of(f'remote get {path} "{copy.name}"')
        return copy.read()


class RemoteCalls:
    """Turns `may-call-functions` off for as long as the process lives."""

    def __init__(self) -> None:
        self._is_at_risk: dict[int, bool] = {}  # by connection
        self._has_refused = False

    def _machine_is_at_risk(self) -> bool:
        number = gdb.selected_inferior().connection_num
        if number not in self._is_at_risk:
            self._is_at_risk[number] = False  # It stays so if the target has no such file.
            feature = arch.of(gdb.selected_inferior()).cpu_feature
            self._is_at_risk[number] = feature in _read_remote_file("/proc/cpuinfo").split()
        return self._is_at_risk[number]

    def on_stop(self, _event: object = None) -> None:
        if self._has_refused or not inferior.connection_type().endswith("remote"):
            return
        with contextlib.suppress(gdb.error, gdb.GdbError, OSError):
            if not gdb.parameter("may-call-functions") or _gdb_has_pointer():
                return
            path = f"/proc/{gdb.selected_inferior().pid}/smaps"
            if self._machine_is_at_risk() and re.search(
                r"^VmFlags:.* ss\b", _read_remote_file(path), re.MULTILINE
            ):
                self._has_refused = True
                gdb.set_parameter("may-call-functions", False)
                output.notice(
                    "may-call-functions is now off: with this GDB and gdbserver, a call would "
                    "kill a program that has a shadow stack. Version 17 of both can make one."
                )

    def on_exit(self, _event: object) -> None:
        if self._has_refused:
            self._has_refused = False
            gdb.set_parameter("may-call-functions", True)


def install() -> None:
    here, remote = NativeCalls(), RemoteCalls()
    gdb.events.inferior_call.connect(here.on_call)
    gdb.unwinder.register_unwinder(None, here.unfinished, replace=True)
    gdb.events.stop.connect(here.on_stop)
    gdb.events.exited.connect(here.forget)
    gdb.events.stop.connect(remote.on_stop)
    gdb.events.exited.connect(remote.on_exit)
    remote.on_stop()

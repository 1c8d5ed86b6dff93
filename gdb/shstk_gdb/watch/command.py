"""The command, and what it says when the program stops."""

import contextlib
import functools
import re

import gdb

import shstk

from .. import arch, inferior, output
from ..tripwire import Tripwire
from . import functions
from .functions import Function
from .guards import Guards, Overwrite, physical_frames, readable_frames, stack_pointer
from .last_crash import LastCrash


def _is_live() -> bool:
    return inferior.connection_type() != "core" and bool(gdb.selected_inferior().pid)


def _slot_of(frame: gdb.Frame) -> int | None:
    """Where the frame keeps its return address. GDB tells that only through `info frame`."""
    frame.select()
    architecture = arch.of(frame)
    saved = rf"\b(?:{architecture.pc}|{architecture.link}) at (0x\w+)"
    match = re.search(saved, inferior.output_of("info frame"))
    return int(match[1], 16) if match else None


class Watch:
    """A hidden breakpoint in each copy of the function guards the slot of each call."""

    def __init__(self) -> None:
        self.function: Function | None = None
        self.guards = Guards()
        self._tripwires: dict[int, Tripwire | None] = {}  # by the copy's start

    def _on_call(self, name: str, start: int, offset: int) -> None:
        self.guards.add(name, start, stack_pointer(gdb.newest_frame()) + offset)

    def _keep_tripwires(self, starts: dict[int, str]) -> None:
        for start in self._tripwires.keys() - starts.keys():
            tripwire = self._tripwires.pop(start)
            if tripwire and tripwire.is_valid():
                tripwire.delete()

    def lay_tripwires(self, _event: object = None) -> None:
        """Addresses hold only once the program runs, and each library may bring more."""
        if self.function is None or not _is_live():
            return
        starts = functions.find_starts(self.function)
        self._keep_tripwires(starts)
        for start in starts.keys() - self._tripwires.keys():
            with contextlib.suppress(gdb.error):  # It is tried again once it is relocated.
                self._tripwires[start] = None
                if set_up := functions.find_slot_set_up(start):
                    action = functools.partial(self._on_call, starts[start], start, set_up.offset)
                    self._tripwires[start] = Tripwire(action, f"*{set_up.pc:#x}")

    def guard_calls_under_way(self, starts: dict[int, str]) -> None:
        selected = gdb.selected_thread()
        if not _is_live() or selected is None or not selected.is_stopped():
            return
        selected_frame = gdb.selected_frame()
        try:
            for thread in gdb.selected_inferior().threads():
                if not thread.is_stopped():
                    continue
                thread.switch()
                for frame in reversed(list(physical_frames())):
                    holder = functions.holder_of(frame.pc() - bool(frame.level()))
                    if holder and holder[1] in starts and (slot := _slot_of(frame)):
                        self.guards.add(*holder, slot)
        finally:
            selected.switch()
            selected_frame.select()

    def forget_process(self, _event: object = None) -> None:
        self.guards.clear()
        self._keep_tripwires({})

    def on_stop(self, _event: gdb.StopEvent) -> None:
        overwrite, self.guards.overwrite = self.guards.overwrite, None
        if overwrite:
            _announce(overwrite)


def _find_guilty_line() -> "gdb.Symtab_and_line | None":
    """The innermost line of the program's own. A watchpoint fires after its instruction."""
    for frame in readable_frames():
        place = frame.find_sal() if frame.level() else gdb.find_pc_line(frame.pc() - 1)
        library = gdb.current_progspace().solib_name(frame.pc())
        if place.symtab and not shstk.is_system_code(None, place.symtab.fullname(), library):
            return place
    return None


def _announce(overwrite: Overwrite) -> None:
    guard = overwrite.guard
    change = f"from {guard.expected:#x} to {overwrite.found:#x}"
    whose = f"the return address of {shstk.escape(guard.name)}"
    if guard.thread != gdb.selected_thread():
        whose += f" in thread {guard.thread.num}"
    if overwrite.was_seen:
        output.notice(f"the last instruction changed {whose}, {change}.")
    else:
        output.notice(f"{whose} was changed {change} while no watchpoint was free for it.")
    try:
        output.write(inferior.output_of("info shstk-bt"))
    except gdb.error as error:
        output.notice(str(error))
    if overwrite.was_seen and (place := _find_guilty_line()):
        output.notice(f"the write came from {shstk.escape(place.symtab.filename)}:{place.line}.")


class WatchCommand(gdb.Command):  # type: ignore[misc]
    """Stop at the instruction that overwrites a function's return address.
Usage: shstk-watch [FUNCTION | -off]

Whenever FUNCTION is running, a hardware watchpoint guards its return address
on the stack.  When that changes, the program stops, and the trace is shown.
It needs no shadow stack.

With no argument, it watches the function whose return address was overwritten
in the last crash or in the open core.  Then type "run".  One function is
watched at a time, from run to run, until "shstk-watch -off"."""  # fmt: skip

    def __init__(self, watch: Watch, last_crash: LastCrash) -> None:
        super().__init__("shstk-watch", gdb.COMMAND_BREAKPOINTS, gdb.COMPLETE_LOCATION)
        self._watch, self._last_crash = watch, last_crash

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        argument = argument.strip()
        if argument == "-off":
            self._watch.function = None
            self._watch.forget_process()
            return
        if argument.startswith("-"):
            raise gdb.GdbError("Usage: shstk-watch [FUNCTION | -off]")
        function = Function(argument) if argument else self._last_crash.victim()
        starts = functions.find_starts(function)
        if starts and not any(map(functions.find_slot_set_up, starts)):
            raise gdb.GdbError(
                "That function never puts its return address on the stack. Watch its caller."
            )
        self._watch.forget_process()
        self._watch.function = function
        self._watch.lay_tripwires()
        self._watch.guard_calls_under_way(starts)
        if starts:
            names = shstk.escape(", ".join(sorted(set(starts.values()))))
            output.notice(f"watching the return address of {names}.")
        else:
            name = shstk.escape(function.name)
            output.notice(f"there is no function {name} yet. It is watched if a library brings it.")


def install() -> None:
    watch, last_crash = Watch(), LastCrash()
    WatchCommand(watch, last_crash)
    gdb.events.new_objfile.connect(watch.lay_tripwires)
    gdb.events.exited.connect(watch.forget_process)
    gdb.events.clear_objfiles.connect(watch.forget_process)
    gdb.events.stop.connect(watch.on_stop)
    gdb.events.stop.connect(last_crash.on_stop)

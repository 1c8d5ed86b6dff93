"""The command, and the breakpoints that start each guard."""

import contextlib
import functools
import re

import gdb

import shstk

from .. import arch, inferior, output
from ..tripwire import Tripwire
from . import functions
from .announce import announce
from .functions import Function
from .guards import Guards, physical_frames, stack_pointer
from .last_crash import LastCrash, Victim
from .system_calls import SystemCalls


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

    def __init__(self, last_crash: LastCrash) -> None:
        self.function: Function | None = None
        self.guards = Guards()
        self._last_crash = last_crash
        self._system_calls = SystemCalls(self.guards)
        self._has_stopped = False  # this process, since it was first watched
        self._has_caught = False
        self._tripwires: dict[int, Tripwire | None] = {}  # by the copy's start

    def _on_call(self, name: str, start: int, offset: int, kind: str) -> None:
        self.guards.add(name, start, stack_pointer(gdb.newest_frame()) + offset, kind)

    def _keep_tripwires(self, starts: dict[int, str]) -> None:
        for start in self._tripwires.keys() - starts.keys():
            tripwire = self._tripwires.pop(start)
            if tripwire and tripwire.is_valid():
                tripwire.delete()

    def lay_tripwires(self, event: "gdb.NewObjFileEvent | None" = None) -> None:
        """Addresses hold only once the program runs, and each library may bring more."""
        if self.function is None or not _is_live():
            return
        path = event.new_objfile.filename if event else None
        if not event or not self._tripwires or shstk.is_system_code(None, None, path):
            self._system_calls.lay_tripwires()
        starts = functions.find_starts(self.function)
        self._keep_tripwires(starts)
        for start in starts.keys() - self._tripwires.keys():
            with contextlib.suppress(gdb.error):  # It is tried again once it is relocated.
                self._tripwires[start] = None
                if set_up := functions.find_slot_set_up(start, self.function.depth):
                    action = functools.partial(
                        self._on_call, starts[start], start, set_up.offset, self.function.kind
                    )
                    self._tripwires[start] = Tripwire(action, f"*{set_up.pc:#x}")

    def guard_calls_under_way(self, starts: dict[int, str]) -> None:
        selected = gdb.selected_thread()
        if not _is_live() or selected is None or not selected.is_stopped():
            return
        self._has_stopped = True
        if self.function is None or self.function.depth or inferior.read_crash():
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
        self._system_calls.clear()
        self._keep_tripwires({})
        self._has_stopped = self._has_caught = False

    def _on_smash(self, victim: Victim) -> None:
        """A smash that was not caught as it happened is never passed over in silence."""
        self.guards.check_crash(victim.slots)
        if not self.guards.overwrite:
            whose = f"the {victim.function.kind} of {shstk.escape(victim.name)}"
            output.notice(
                f'{whose} is overwritten, and was not guarded. Type "shstk-watch" and then "run".'
            )

    def on_stop(self, event: gdb.StopEvent) -> None:
        victim = self._last_crash.on_stop(event)
        if self.function is None:
            return
        if victim and not self._has_caught:
            self._on_smash(victim)
        overwrite, self.guards.overwrite = self.guards.overwrite, None
        if overwrite:
            self._has_caught = True
            announce(overwrite)
        elif not self._has_stopped and gdb.selected_inferior().was_attached:
            self.lay_tripwires()
            self.guard_calls_under_way(functions.find_starts(self.function))


class WatchCommand(gdb.Command):  # type: ignore[misc]
    """Stop at the instruction that overwrites a function's return address.
Usage: shstk-watch [FUNCTION | -off]

Whenever FUNCTION is running, a hardware watchpoint guards its return address
on the stack.  When that changes, the program stops, and the trace is shown.
It needs no shadow stack.

With no argument, it watches the function whose return address or canary was
overwritten in the last crash or in the open core.  Then type "run".  One
function is watched at a time, from run to run, until "shstk-watch -off"."""  # fmt: skip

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
        victim = None if argument else self._last_crash.victim()
        function = victim.function if victim else Function(argument)
        starts = functions.find_starts(function)
        if starts and not function.depth and not any(map(functions.find_slot_set_up, starts)):
            raise gdb.GdbError(
                "That function never puts its return address on the stack. Watch its caller."
            )
        self._watch.forget_process()
        self._watch.function = function
        self._watch.guards.first_served = victim.slots[0] if victim else 0
        self._watch.lay_tripwires()
        self._watch.guard_calls_under_way(starts)
        if starts:
            names = shstk.escape(", ".join(sorted(set(starts.values()))))
            output.notice(f"watching the {function.kind} of {names}.")
        else:
            name = shstk.escape(function.name)
            output.notice(f"there is no function {name} yet. It is watched if a library brings it.")


def install() -> None:
    last_crash = LastCrash()
    watch = Watch(last_crash)
    WatchCommand(watch, last_crash)
    gdb.events.new_objfile.connect(watch.lay_tripwires)
    gdb.events.exited.connect(watch.forget_process)
    gdb.events.clear_objfiles.connect(watch.forget_process)
    gdb.events.stop.connect(watch.on_stop)

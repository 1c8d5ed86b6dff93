"""The return slots of the calls that are under way, and the watchpoints that they share.

A watchpoint fires on reads too, so the return itself ends a guard. A jump or an exception ends
calls unseen. So when a slot changes, the thread's frames must still show its call.

A canary or a saved frame pointer is guarded from the function's start. Its first access fills it,
and the function's own next read of it, in the epilogue, ends the guard.
"""

import contextlib
import enum
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import gdb

from .. import arch, inferior, output
from ..tripwire import in_c
from . import functions

MAX_IDLE_WATCHPOINTS = 16
RED_ZONE = 256  # a write this near below the stack pointer is on the same stack, with room to spare
# libgcc's functions enter a landing pad by writing it into the slot of a call that they end.
UNWINDER_ENTRY_POINTS = {
    "_Unwind_RaiseException",
    "_Unwind_ForcedUnwind",
    "_Unwind_Resume",
    "_Unwind_Resume_or_Rethrow",
}
HARDWARE = (gdb.BP_HARDWARE_WATCHPOINT, gdb.BP_READ_WATCHPOINT, gdb.BP_ACCESS_WATCHPOINT)


@dataclass(eq=False)
class Guard:
    thread: gdb.InferiorThread
    name: str
    start: int  # of the function
    slot: int
    expected: int | None  # None until the prologue has filled the slot
    kind: str
    was_bare: bool = False  # it has gone without a watchpoint since it was last compared


class Witness(enum.Enum):
    WATCHPOINT = enum.auto()  # so the last instruction did it
    SYSTEM_CALL = enum.auto()  # made by the call that has just returned
    NONE_WAS_FREE = enum.auto()
    NONE_FIRED = enum.auto()


@dataclass
class Overwrite:
    guard: Guard
    found: int
    witness: Witness


class Call(enum.Enum):
    LIVE = enum.auto()
    ENDED = enum.auto()
    UNKNOWN = enum.auto()  # the frames above it are damaged, or on another stack


class Watchpoint(gdb.Breakpoint):  # type: ignore[misc]
    def __init__(self, slot: int, on_access: Callable[[int], bool]) -> None:
        with in_c():
            word = f"*(void **) {slot:#x}"
            super().__init__(word, gdb.BP_WATCHPOINT, gdb.WP_ACCESS, internal=True)
        self._slot, self._on_access = slot, on_access

    def stop(self) -> bool:
        return self._on_access(self._slot)


def stack_pointer(frame: gdb.Frame) -> int:
    return int(frame.read_register("sp")) & inferior.WORD_MASK


def readable_frames() -> Iterator[gdb.Frame]:
    """The selected thread's frames, up to the first whose address cannot be read."""
    with contextlib.suppress(gdb.error):
        frame = gdb.newest_frame()
        while frame is not None:
            gdb.selected_inferior().read_memory(frame.pc(), 1)
            yield frame
            frame = frame.older()


def physical_frames() -> Iterator[gdb.Frame]:
    without_slot = gdb.INLINE_FRAME, gdb.TAILCALL_FRAME
    return (frame for frame in readable_frames() if frame.type() not in without_slot)


def _callers_stack_pointer(frame: gdb.Frame) -> int | None:
    with contextlib.suppress(gdb.error):
        older = frame.older()
        return stack_pointer(older) if older else None
    return None


def _has_changed(guard: Guard) -> bool:
    return guard.expected is not None and inferior.word_at(guard.slot) != guard.expected


def _has_stored() -> bool:
    frame = gdb.newest_frame()
    last = functions.last_instruction(frame.pc())
    return last is None or arch.of(frame).is_store(last[1])


def _has_returned_through(guard: Guard) -> bool:
    """Whether the access was the function's last use of the slot."""
    frame = gdb.newest_frame()
    if guard.thread != gdb.selected_thread():
        return False
    if guard.kind != functions.RETURN_ADDRESS:
        return not _has_changed(guard) and not functions.lies_outside(frame.pc() - 1, guard.start)
    target = int(frame.read_register(arch.of(frame).link or "pc")) & inferior.WORD_MASK
    return stack_pointer(frame) > guard.slot and (
        not _has_changed(guard) or target == inferior.word_at(guard.slot)
    )


class Guards:
    def __init__(self) -> None:
        self.overwrite: Overwrite | None = None  # why the program is stopping
        self._guards: list[Guard] = []  # the oldest first
        self._watchpoints: dict[int, Watchpoint] = {}
        self._said: set[str] = set()
        self.first_served = 0  # a slot that was overwritten in an earlier run

    def clear(self) -> None:
        self._guards.clear()
        self._said.clear()
        while self._watchpoints:
            if (watchpoint := self._watchpoints.popitem()[1]).is_valid():
                watchpoint.delete()

    def add(self, name: str, start: int, slot: int, kind: str = functions.RETURN_ADDRESS) -> None:
        """Guard the slot of a call that the selected thread is making."""
        self._guards = [guard for guard in self._guards if guard.slot != slot]
        expected = inferior.word_at(slot) if kind == functions.RETURN_ADDRESS else None
        self._guards.append(Guard(gdb.selected_thread(), name, start, slot, expected, kind))
        self._share_out()
        idle = [slot for slot, each in self._watchpoints.items() if not each.enabled]
        for each in idle[MAX_IDLE_WATCHPOINTS:]:  # never while one of them is being asked
            self._watchpoints.pop(each).delete()

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            output.notice(message)

    def _judge(self, guard: Guard) -> Call:
        """Whether the guarded call is still under way. The guard must be the selected thread's."""
        top = stack_pointer(gdb.newest_frame())
        if gdb.newest_frame().name() in UNWINDER_ENTRY_POINTS:
            return Call.ENDED
        if guard.slot < top:
            return Call.ENDED if top - guard.slot <= RED_ZONE else Call.UNKNOWN
        for frame in physical_frames():
            low, high = stack_pointer(frame), _callers_stack_pointer(frame)
            if high is None or guard.slot < low:
                break
            if guard.slot >= high or frame.type() == gdb.SIGTRAMP_FRAME:
                continue
            if arch.of(frame).link is None and guard.kind == functions.RETURN_ADDRESS:
                # A tail call takes the slot over.
                # A slot at the stack pointer has just been filled by a new call, unless a
                # function is already running there, with its locals in the red zone.
                holder = functions.holder_of(frame.pc())
                is_running = holder is not None and holder[1] != frame.pc()
                is_its_own = guard.slot == high - inferior.WORD and (
                    guard.slot != top or is_running
                )
                return Call.LIVE if is_its_own else Call.ENDED
            newer = self._guards[self._guards.index(guard) + 1 :]
            is_replaced = any(low <= other.slot < high for other in newer)
            is_other = functions.lies_outside(frame.pc() - (low != top), guard.start)
            return Call.ENDED if is_other or is_replaced else Call.LIVE
        return Call.UNKNOWN

    def _has_ended(self, guard: Guard) -> bool:
        """Other threads are running, so their frames cannot be read."""
        if not guard.thread.is_valid():
            return True
        return guard.thread == gdb.selected_thread() and self._judge(guard) is Call.ENDED

    def _drop_jumped_over(self) -> None:
        """A thread's newer call lies deeper than its older ones, unless those have ended."""
        newest = self._guards[-1]
        for guard in self._guards[-2::-1]:
            if guard.thread != newest.thread:
                continue
            if guard.slot > newest.slot and not _has_changed(guard):
                return
            self._guards.remove(guard)

    def _choose(self) -> list[Guard]:
        """Each thread's innermost call first, for an overflow reaches that first."""
        used = sum(
            each.visible and each.enabled and each.type in HARDWARE for each in gdb.breakpoints()
        )
        room = max(arch.of(gdb.newest_frame()).watchpoints - used, 0)
        self._guards = [guard for guard in self._guards if guard.thread.is_valid()]
        if len(self._guards) <= room:
            return self._guards
        self._drop_jumped_over()
        if len(self._guards) > room:
            self._say_once(
                f"out of hardware watchpoints: only the newest {room} calls are guarded at a time, "
                "so a write to another is not caught as it happens."
            )
        newest_first = self._guards[::-1]
        innermost = {guard.thread.global_num: guard for guard in self._guards}.values()
        newest_first.sort(key=lambda guard: guard not in innermost)
        return sorted(newest_first, key=lambda guard: guard.slot != self.first_served)[:room]

    def _share_out(self) -> None:
        wanted = {guard.slot for guard in self._choose()}
        for guard in self._guards:
            guard.was_bare |= guard.slot not in wanted
        for slot, watchpoint in self._watchpoints.items():
            if watchpoint.enabled and slot not in wanted:
                watchpoint.enabled = False
        for slot in wanted:
            try:
                if slot not in self._watchpoints:
                    self._watchpoints[slot] = Watchpoint(slot, self._on_access)
                elif not self._watchpoints[slot].enabled:
                    self._watchpoints[slot].enabled = True
            except gdb.error as error:
                self._say_once(f"no hardware watchpoint can be set, so nothing is guarded: {error}")

    def _is_watched(self, guard: Guard) -> bool:
        return guard.slot in self._watchpoints and bool(self._watchpoints[guard.slot].enabled)

    def _unseen(self, guard: Guard) -> Witness:
        return Witness.NONE_WAS_FREE if guard.was_bare else Witness.NONE_FIRED

    def _take(self, guard: Guard, witness: Witness, *, is_live: bool) -> None:
        if is_live:
            self.overwrite = Overwrite(guard, inferior.word_at(guard.slot), witness)
            self.first_served = guard.slot
        self._guards.remove(guard)

    def _on_access(self, slot: int) -> bool:
        guard = next((guard for guard in self._guards if guard.slot == slot), None)
        if guard and guard.expected is None:
            guard.expected = inferior.word_at(slot)
        elif guard and _has_returned_through(guard):
            self._take(guard, self._unseen(guard), is_live=_has_changed(guard))
        elif guard and _has_changed(guard):
            is_live = not self._has_ended(guard)
            witness = Witness.WATCHPOINT if is_live and _has_stored() else self._unseen(guard)
            self._take(guard, witness, is_live=is_live)
        self._share_out()
        self._check_those_that_were_bare()
        return self.overwrite is not None

    def _check_those_that_were_bare(self) -> None:
        """Compares the thread's innermost call, and any other that is watched again."""
        own = [guard for guard in self._guards if guard.thread == gdb.selected_thread()]
        for guard in reversed(own):
            if self.overwrite or not guard.was_bare:
                continue
            if (guard is own[-1] or self._is_watched(guard)) and _has_changed(guard):
                self._take(guard, Witness.NONE_WAS_FREE, is_live=self._judge(guard) is Call.LIVE)
                self._share_out()
            guard.was_bare = not self._is_watched(guard)

    def watched_values(self) -> dict[Guard, int]:
        return {
            each: inferior.word_at(each.slot) for each in self._guards if self._is_watched(each)
        }

    def check_system_call(self, before: dict[Guard, int]) -> bool:
        """Whether a slot has changed since then, which no watchpoint saw."""
        for guard, value in sorted(before.items(), key=lambda item: item[0].slot):
            is_new = guard in self._guards and value == guard.expected and _has_changed(guard)
            if is_new and not self.overwrite:
                self._take(guard, Witness.SYSTEM_CALL, is_live=not self._has_ended(guard))
        self._share_out()
        return self.overwrite is not None

    def check_crash(self, damaged: list[int]) -> None:
        """Finds a guard that missed its write, among the slots that a crash shows as damaged."""
        for guard in reversed(self._guards):
            if guard.slot in damaged and _has_changed(guard):
                self._take(guard, self._unseen(guard), is_live=True)
                return

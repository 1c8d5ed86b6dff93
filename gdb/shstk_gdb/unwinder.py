"""`set shstk-unwind`: gives GDB the callers of the frames that it would unwind wrongly."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import gdb
import gdb.unwinder

import shstk
from shstk import Hint

from . import arch, caveats, crashes, inferior

Place = tuple[int, int]
"""A frame's program counter and stack pointer."""


@dataclass
class FrameId:
    sp: gdb.Value
    pc: gdb.Value


def _through_tail_calls(frame: Hint, architecture: arch.Architecture) -> Iterator[Hint]:
    """The frame, and then one for each function that left for it by a tail call."""
    caller, stack_pointer = frame.caller, frame.cfa - architecture.pushed_by_call
    for pc in frame.tail_calls:
        at_jump = {**caller, architecture.pc: pc, architecture.sp: stack_pointer}
        yield replace(frame, caller=at_jump)
        frame = replace(frame, pc=pc, stack_pointer=stack_pointer, function=pc, caller=caller)
    yield frame


def _claims(frames: list[Hint], architecture: arch.Architecture) -> Iterator[Hint]:
    """The frames to unwind for GDB."""
    for frame in frames:
        if frame.ends_backtrace:
            # An unwinder cannot call a frame the last, but GDB stops before one that repeats an ID.
            last = replace(frame, caller={architecture.pc: 0, architecture.sp: frame.cfa})
            yield from (last, replace(last, pc=0, stack_pointer=frame.cfa))
        elif frame.needs_help:
            yield from _through_tail_calls(frame, architecture)


class ShadowUnwinder(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Claims only frames that GDB would get wrong, since GDB knows more registers of the rest."""

    def __init__(self) -> None:
        super().__init__("shstk")
        self.enabled = False  # so GDB does not call it while there is nothing for it to do
        self.setting: bool | None = None  # for "auto"
        self.announced_tid: int | None = None  # of the thread that the last notices were about
        self._has_announced_itself = False
        self._frames: dict[tuple[int, int], dict[Place, Hint]] = {}
        self._core_hints: dict[int, dict[int, list[Hint]]] = {}  # by inferior, and then by TID

    def is_active(self) -> bool:
        """Whether it is to unwind the threads of the selected inferior."""
        return crashes.is_selected() if self.setting is None else self.setting

    def hints(self, snapshot: shstk.Snapshot, index: int = 0) -> list[Hint]:
        """Those that the setting lets it act on."""
        hints = snapshot.hints(index, sparse=True)
        return [hint for hint in hints if self.setting or not hint.is_precaution]

    def forget(self, _event: object = None) -> None:
        had_claims = any(self._frames.values())
        self._frames.clear()
        self._core_hints.clear()
        if had_claims or self.setting:
            gdb.invalidate_cached_frames()

    def restart(self) -> None:
        """For when the setting has changed, or a crash has begun or ended."""
        self.enabled = crashes.exist() if self.setting is None else self.setting
        self.announced_tid = None
        self._has_announced_itself = False
        self._frames.clear()
        self._core_hints.clear()
        gdb.invalidate_cached_frames()

    def announce(self, hints: list[Hint]) -> None:
        """Says once for each crash that "auto" has stepped in."""
        is_news = self.setting is None and not self._has_announced_itself
        if is_news and any(hint.needs_help or hint.ends_backtrace for hint in hints):
            self._has_announced_itself = True
            caveats.announce_unwinder()

    def _hints_in_core(self, thread: gdb.InferiorThread) -> list[Hint]:
        """Opening a core reads every thread's notes, so one snapshot serves all further threads."""
        number = thread.inferior.num
        if number not in self._core_hints:
            self._core_hints[number] = {}
            with inferior.snapshot(0) as snapshot:
                for index, tid in enumerate(snapshot.thread_ids()):
                    self._core_hints[number][tid] = self.hints(snapshot, index)
        return self._core_hints[number].get(inferior.thread_id(thread), [])

    def _read_hints(self, thread: gdb.InferiorThread, pending: gdb.PendingFrame) -> list[Hint]:
        tid, is_core = inferior.thread_id(thread), inferior.connection_type() == "core"
        if is_core and self.announced_tid not in (None, tid):
            return self._hints_in_core(thread)
        with inferior.snapshot(tid, known=inferior.read_thread(tid, pending)) as snapshot:
            hints = self.hints(snapshot)
            if is_core and self.announced_tid is None:  # so GDB has just opened it
                self.announced_tid = tid
                self.announce(hints)
                caveats.warn_by_name(snapshot, hints)
        return hints

    def _claimed_frames(
        self, thread: gdb.InferiorThread, pending: gdb.PendingFrame
    ) -> dict[Place, Hint]:
        # GDB's frames are dropped along with these, so the first that it asks about is the newest.
        key = (thread.inferior.num, thread.num)
        if key not in self._frames:
            self._frames[key] = {}
            hints = self._read_hints(thread, pending)
            claims = _claims(hints, arch.of(pending))
            self._frames[key] = {(claim.pc, claim.stack_pointer): claim for claim in claims}
            self.announce(hints)
            if self.announced_tid not in (None, inferior.thread_id(thread)):
                caveats.warn_of_other_thread(thread, hints)
        return self._frames[key]

    def __call__(self, pending: gdb.PendingFrame) -> "gdb.UnwindInfo | None":
        thread = gdb.selected_thread()
        if thread is None or thread.is_running():
            return None  # GDB is stepping, and has not shown a stop
        try:
            frames = self._claimed_frames(thread, pending) if self.is_active() else {}
            if not frames:
                return None
            architecture = arch.of(pending)
            pc, sp = pending.read_register(architecture.pc), pending.read_register(architecture.sp)
            place = int(pc) & inferior.WORD_MASK, int(sp) & inferior.WORD_MASK
        except (gdb.error, gdb.GdbError, ValueError):
            return None  # "info shstk-bt" says why
        frame = frames.get(place)
        if frame is None:
            return None

        def word(number: int) -> gdb.Value:
            return gdb.Value(number.to_bytes(8, "little"), sp.type)

        info = pending.create_unwind_info(FrameId(word(frame.cfa), word(frame.function)))
        for name, number in frame.caller.items():
            info.add_saved_register(name, word(number))
        for name in architecture.thread_registers:
            with contextlib.suppress(gdb.error, ValueError):
                info.add_saved_register(name, pending.read_register(name))
        return info


UNWINDER = ShadowUnwinder()


class UnwindSetting(gdb.Parameter):  # type: ignore[misc]
    """Where the stack is overwritten, or code has no CFI, shstk gives "backtrace", "up",
"frame" and "info locals" the true callers, up to the first gap.  Nothing is
written to the inferior.  A register that is lost shows as <not saved>.

  auto  Only in a core or at a fatal signal.  This is the default.
  on    At every stop.
  off   Never."""  # fmt: skip

    set_doc = "Set whether shstk unwinds the frames that GDB would get wrong."
    show_doc = "Show whether shstk unwinds the frames that GDB would get wrong."

    def __init__(self) -> None:
        super().__init__("shstk-unwind", gdb.COMMAND_STACK, gdb.PARAM_AUTO_BOOLEAN)
        self.value = None

    def get_set_string(self) -> str:
        UNWINDER.setting = self.value
        UNWINDER.restart()
        thread = gdb.selected_thread()
        if UNWINDER.is_active() and thread is not None and thread.is_stopped():
            UNWINDER.announced_tid = tid = inferior.thread_id(thread)
            with inferior.snapshot(tid) as snapshot:
                frames = UNWINDER.hints(snapshot)
            caveats.warn_of_damage(frames)
        return ""

    def get_show_string(self, value: str) -> str:
        return f"Unwinding by shstk is {value}."


def install() -> None:
    gdb.unwinder.register_unwinder(None, UNWINDER, replace=True)
    UnwindSetting()
    events = gdb.events
    for event in (
        events.stop,
        events.exited,
        events.inferior_call,
        events.memory_changed,
        events.register_changed,
        events.new_objfile,
        events.clear_objfiles,
        events.new_thread,
    ):
        event.connect(UNWINDER.forget)
    crashes.install(UNWINDER.restart)

"""`set shstk-unwind`: gives GDB the callers of the frames that it would unwind wrongly."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import gdb
import gdb.unwinder

from shstk import Hint

from . import arch, inferior, output


@dataclass
class FrameId:
    sp: gdb.Value
    pc: gdb.Value


def _claims(
    frames: list[Hint], architecture: arch.Architecture
) -> Iterator[tuple[tuple[int, int], Hint]]:
    """The frames to unwind for GDB, each by its program counter and stack pointer."""
    for frame in frames:
        if frame.ends_backtrace:
            # An unwinder cannot call a frame the last, but GDB stops before one that repeats an ID.
            frame = replace(frame, caller={architecture.pc: 0, architecture.sp: frame.cfa})
            yield (0, frame.cfa), frame
        if frame.needs_help or frame.ends_backtrace:
            yield (frame.pc, frame.stack_pointer), frame


class ShadowUnwinder(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Claims only those frames, and leaves the rest to GDB, which knows more registers."""

    def __init__(self) -> None:
        super().__init__("shstk")
        self.enabled = False
        self._frames: dict[tuple[int, int], dict[tuple[int, int], Hint]] = {}

    def forget(self, _event: object = None) -> None:
        self._frames.clear()
        if self.enabled:
            gdb.invalidate_cached_frames()

    def _claimed_frames(
        self, thread: gdb.InferiorThread, pending: gdb.PendingFrame
    ) -> dict[tuple[int, int], Hint]:
        # GDB's frames are dropped along with these, so the first that it asks about is the newest.
        key = (thread.inferior.num, thread.num)
        if key not in self._frames:
            self._frames[key] = {}
            known = inferior.read_thread(inferior.thread_id(thread), pending)
            with inferior.snapshot(known.tid, known=known) as snapshot:
                self._frames[key] = dict(_claims(snapshot.hints(), arch.of(pending)))
        return self._frames[key]

    def __call__(self, pending: gdb.PendingFrame) -> "gdb.UnwindInfo | None":
        thread = gdb.selected_thread()
        if thread is None or thread.is_running():
            return None  # GDB is stepping, and has not shown a stop
        try:
            frames = self._claimed_frames(thread, pending)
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
        return info


UNWINDER = ShadowUnwinder()


def _frames_in_gdb() -> Iterator[gdb.Frame]:
    with contextlib.suppress(gdb.error):
        frame = gdb.newest_frame()
        while frame is not None:
            if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
                yield frame
            frame = frame.older()


def _labels(frames: list[Hint]) -> list[str]:
    """Those that GDB shows, by its numbers: it also counts hooks and the tail calls it infers."""
    wanted = {(frame.pc, frame.stack_pointer) for frame in frames}
    labels: list[str] = []
    for shown in _frames_in_gdb() if wanted else ():
        with contextlib.suppress(gdb.error):
            if (shown.pc(), int(shown.read_register("sp")) & inferior.WORD_MASK) in wanted:
                labels.append(f"#{shown.level()} ({shown.name() or '??'})")
        if len(labels) == len(wanted):
            break
    return labels


def warn_of_overwritten(which: str) -> None:
    output.notice(f"the overwritten range covers {which}, so locals there are suspect.")


def warn_of_damage(frames: list[Hint]) -> None:
    end = next((index for index, frame in enumerate(frames) if frame.ends_backtrace), len(frames))
    if labels := _labels([frame for frame in frames[: end + 1] if frame.overwritten]):
        which = f"frames {labels[0]} to {labels[-1]}" if labels[1:] else f"frame {labels[0]}"
        warn_of_overwritten(which)
    if labels := _labels(frames[end : end + 1]):
        rest = ' Type "info shstk-bt" for the frames beyond.' if frames[end + 1 :] else ""
        output.notice(f"the backtrace ends at frame {labels[0]}, whose caller is lost.{rest}")


class UnwindSetting(gdb.Parameter):  # type: ignore[misc]
    """When on, "backtrace", "up", "frame" and "info locals" follow the shadow stack
through an overwritten stack.  Nothing is written to the inferior.  A register
that was lost in the damage shows as <not saved>."""  # fmt: skip

    set_doc = "Set whether GDB unwinds through stack damage by the shadow stack."
    show_doc = "Show whether GDB unwinds through stack damage by the shadow stack."

    def __init__(self) -> None:
        super().__init__("shstk-unwind", gdb.COMMAND_STACK, gdb.PARAM_BOOLEAN)
        self.value = False

    def get_set_string(self) -> str:
        UNWINDER.enabled = bool(self.value)
        UNWINDER.forget()
        gdb.invalidate_cached_frames()
        thread = gdb.selected_thread()
        if self.value and thread is not None and thread.is_stopped():
            with inferior.snapshot(inferior.thread_id(thread)) as snapshot:
                frames = snapshot.hints()
            warn_of_damage(frames)
        return ""

    def get_show_string(self, value: str) -> str:
        return f"Unwinding by the shadow stack is {value}."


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

"""`set shstk-unwind`: gives GDB the callers of the frames that it would unwind wrongly."""

import contextlib
import itertools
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
    """Claims only frames that GDB would get wrong, since GDB knows more registers of the rest."""

    def __init__(self) -> None:
        super().__init__("shstk")
        self.enabled = False
        self.announced_tid: int | None = None  # of the thread that the last notices were about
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
                hints = snapshot.hints()
            self._frames[key] = dict(_claims(hints, arch.of(pending)))
            if self.announced_tid not in (None, known.tid):
                _warn_of_other_thread(thread, hints)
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
    """Frames are named by GDB's numbers, which also count hooks and inferred tail calls."""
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


def warn_of_deduced(which: str) -> None:
    output.notice(f"{which} had to be deduced from the program's code.")


def warn_of_other_calls(which: str) -> None:
    output.notice(
        f"{which} made one of several calls. GDB shows the first, so the line, "
        "the inlined and tail calls and the variables there may be wrong."
    )


def warn_of_wild_return(which: str) -> None:
    output.notice(f"a function returned to {which}, and is itself missing from the backtrace.")


def _warn_of_other_thread(thread: gdb.InferiorThread, frames: list[Hint]) -> None:
    """GDB has no event for a change of thread, so this comes as it starts to unwind one."""
    for frame in frames:
        which = f"the frame at {frame.pc:#x} in thread {thread.num}"
        if frame.is_wild_return:
            warn_of_wild_return(which)
        if frame.has_other_pcs:
            warn_of_other_calls(which)
        if frame.ends_backtrace:
            break


def _span(labels: list[str]) -> str:
    return f"frames {labels[0]} to {labels[-1]}" if labels[1:] else f"frame {labels[0]}"


def warn_of_damage(frames: list[Hint]) -> None:
    end = next((index for index, frame in enumerate(frames) if frame.ends_backtrace), len(frames))
    shown = frames[: end + 1]
    with_locals = [frame for frame in shown if not frame.is_wild_return]
    if labels := _labels([frame for frame in with_locals if frame.overwritten]):
        warn_of_overwritten(_span(labels))
    for label in _labels([frame for frame in shown if frame.is_wild_return]):
        warn_of_wild_return(f"frame {label}")
    for is_deduced, run in itertools.groupby(shown, lambda frame: frame.deduced):
        if is_deduced and (labels := _labels(list(run))):
            warn_of_deduced(_span(labels))
    for label in _labels([frame for frame in shown if frame.has_other_pcs]):
        warn_of_other_calls(f"frame {label}")
    if labels := _labels(frames[end : end + 1]):
        rest = ' Type "info shstk-bt" for the frames beyond.' if frames[end + 1 :] else ""
        output.notice(f"the backtrace ends at frame {labels[0]}, whose caller is lost.{rest}")


class UnwindSetting(gdb.Parameter):  # type: ignore[misc]
    """When on, "backtrace", "up", "frame" and "info locals" follow the shadow stack
through an overwritten stack.  Without a shadow stack, they follow the frames
that can be recovered, up to the first gap.  Nothing is written to the inferior.
A register that was lost in the damage shows as <not saved>."""  # fmt: skip

    set_doc = "Set whether GDB unwinds through stack damage by the shadow stack."
    show_doc = "Show whether GDB unwinds through stack damage by the shadow stack."

    def __init__(self) -> None:
        super().__init__("shstk-unwind", gdb.COMMAND_STACK, gdb.PARAM_BOOLEAN)
        self.value = False

    def get_set_string(self) -> str:
        UNWINDER.enabled = bool(self.value)
        UNWINDER.announced_tid = None
        UNWINDER.forget()
        gdb.invalidate_cached_frames()
        thread = gdb.selected_thread()
        if self.value and thread is not None and thread.is_stopped():
            UNWINDER.announced_tid = tid = inferior.thread_id(thread)
            with inferior.snapshot(tid) as snapshot:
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

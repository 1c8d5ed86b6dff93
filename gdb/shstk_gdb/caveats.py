"""GDB shows every frame as certain, so these lines tell of the frames that the unwinder gave it."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import gdb

import shstk
from shstk import Hint

from . import inferior, output

if TYPE_CHECKING:
    from shstk.results import Frame


def announce_unwinder() -> None:
    output.notice(
        "GDB cannot unwind this stack reliably, so some callers come from shstk. "
        'Type "set shstk-unwind off" for GDB\'s own.'
    )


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


def warn_of_skipped(which: str) -> None:
    output.notice(f"frames may be missing after {which}, which is generated code.")


def warn_of_other_thread(thread: gdb.InferiorThread, frames: list[Hint]) -> None:
    """GDB has no event for a change of thread, so this comes as it starts to unwind one."""
    for frame in frames:
        which = f"the frame at {frame.pc:#x} in thread {thread.num}"
        if frame.is_wild_return:
            warn_of_wild_return(which)
        if frame.has_other_pcs:
            warn_of_other_calls(which)
        if frame.skips_frames:
            warn_of_skipped(which)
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
    for each in _labels([frame for frame in shown if frame.is_wild_return]):
        warn_of_wild_return(f"frame {each}")
    for is_deduced, run in itertools.groupby(shown, lambda frame: frame.deduced):
        if is_deduced and (labels := _labels(list(run))):
            warn_of_deduced(_span(labels))
    for each in _labels([frame for frame in shown if frame.has_other_pcs]):
        warn_of_other_calls(f"frame {each}")
    for each in _labels([frame for frame in shown if frame.skips_frames]):
        warn_of_skipped(f"frame {each}")
    if labels := _labels(frames[end : end + 1]):
        rest = ' Type "info shstk-bt" for the frames beyond.' if frames[end + 1 :] else ""
        output.notice(f"the backtrace ends at frame {labels[0]}, whose caller is lost.{rest}")


def label(frame: "Frame") -> str:
    if frame.function:
        return shstk.escape(frame.function)
    if frame.module and frame.offset is not None:
        return f"{shstk.escape(os.path.basename(frame.module))}+{frame.offset:#x}"
    return f"{frame.pc:#x}"


def _span_by_name(frames: list["Frame"]) -> str:
    if len(frames) > 1:
        return f"the frames from {label(frames[0])} to {label(frames[-1])}"
    return f"the frame of {label(frames[0])}"


def warn_by_name(snapshot: shstk.Snapshot, hints: list[Hint]) -> None:
    """For use while GDB is unwinding, when it cannot be asked for its numbers of the frames."""
    for hint in hints:
        if hint.skips_frames:
            warn_of_skipped(f"the frame at {hint.pc:#x}")
    if not any(hint.overwritten or hint.deduced or hint.is_wild_return for hint in hints):
        return
    frames = [frame for frame in snapshot.threads[0].frames if not frame.inlined]
    wild = [hint.pc for hint in hints if hint.is_wild_return]
    if overwritten := [frame for frame in frames if frame.overwritten and frame.pc not in wild]:
        warn_of_overwritten(_span_by_name(overwritten))
    for pc in wild:
        warn_of_wild_return(f"{pc:#x}")
    for source, run in itertools.groupby(frames, lambda frame: frame.source):
        if source == "deduced":
            warn_of_deduced(_span_by_name(list(run)))
    for frame in frames:
        if frame.other_pcs:
            warn_of_other_calls(label(frame))

"""The line that GDB prints when it stops at a refused return, or opens a core of one."""

import contextlib
import itertools
import os
from typing import TYPE_CHECKING

import gdb

import shstk

from . import caveats, inferior, output, unwinder

if TYPE_CHECKING:
    from shstk.results import Frame

REFUSALS = {
    "overwritten": "its return address was overwritten",
    "stack-pointer": "its stack pointer is wrong",
    "jump": "a jump left the shadow stack behind",
    "stack-switch": "the program switched stacks by its own means",
}
REFUSAL_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGILL")  # the last for a wrong signature
RECOVERABLE = ("jump", "stack-switch")


def _label(frame: "Frame") -> str:
    if frame.function:
        return shstk.escape(frame.function)
    if frame.module and frame.offset is not None:
        return f"{shstk.escape(os.path.basename(frame.module))}+{frame.offset:#x}"
    return f"{frame.pc:#x}"


def _describe_refusal(snapshot: shstk.Snapshot) -> str:
    thread = snapshot.report(limit=1).threads[0]
    if thread.refused_return is None:
        return ""
    cause = thread.refused_return.cause
    text = f"{_label(thread.frames[0])} was stopped as it returned: {REFUSALS[cause]}"
    if cause in RECOVERABLE and snapshot.has_runtime:
        text += '; in a running program, "continue" lets the runtime recover'
    return text


def _span(frames: list["Frame"]) -> str:
    if len(frames) > 1:
        return f"the frames from {_label(frames[0])} to {_label(frames[-1])}"
    return f"the frame of {_label(frames[0])}"


def _warn_by_name(frames: list["Frame"], hints: list[shstk.Hint]) -> None:
    """The text has no frame numbers, because GDB counts frames in its own way."""
    wild = [hint.pc for hint in hints if hint.is_wild_return]
    if overwritten := [frame for frame in frames if frame.overwritten and frame.pc not in wild]:
        caveats.warn_of_overwritten(_span(overwritten))
    for pc in wild:
        caveats.warn_of_wild_return(f"{pc:#x}")
    for source, run in itertools.groupby(frames, lambda frame: frame.source):
        if source == "deduced":
            caveats.warn_of_deduced(_span(list(run)))
    for frame in frames:
        if frame.other_pcs:
            caveats.warn_of_other_calls(_label(frame))


def _explain(tid: int, *, has_frames: bool = True) -> None:
    is_unwinding = unwinder.UNWINDER.is_active()
    unwinder.UNWINDER.announced_tid = tid
    # Nobody asked, so a failure is not worth a message. "info shstk-bt" would give it.
    with contextlib.suppress(gdb.error, gdb.GdbError):
        with inferior.snapshot(tid) as snapshot:
            refusal = _describe_refusal(snapshot) if snapshot.may_have_refusal() else ""
            hints = unwinder.UNWINDER.hints(snapshot) if is_unwinding else []
            steps_in = any(hint.needs_help or hint.ends_backtrace for hint in hints)
            frames = snapshot.threads[0].frames if steps_in and not has_frames else ()
        if refusal:
            output.notice(f'{refusal}. Type "info shstk-bt" for the true backtrace.')
        unwinder.UNWINDER.announce(hints)
        if has_frames:
            caveats.warn_of_damage(hints)
        else:
            _warn_by_name([frame for frame in frames if not frame.inlined], hints)


def _on_stop(event: gdb.StopEvent) -> None:
    refusal_signal = getattr(event, "stop_signal", None) in REFUSAL_SIGNALS
    thread = gdb.selected_thread()
    if thread is not None and (refusal_signal or unwinder.UNWINDER.is_active()):
        _explain(inferior.thread_id(thread))


def _on_new_thread(event: gdb.NewThreadEvent) -> None:
    """GDB has no event for opening a core, but then it adds the crashing thread first.

    It has not read the libraries by then, so it cannot number the frames yet.
    """
    if inferior.connection_type() == "core" and len(gdb.selected_inferior().threads()) == 1:
        _explain(inferior.thread_id(event.inferior_thread), has_frames=False)


def install() -> None:
    gdb.events.stop.connect(_on_stop)
    gdb.events.new_thread.connect(_on_new_thread)
    if (thread := gdb.selected_thread()) is not None and thread.is_stopped():
        _explain(inferior.thread_id(thread))

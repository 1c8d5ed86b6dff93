"""The line that GDB prints when it stops at a refused return, or opens a core of one."""

import contextlib

import gdb

from . import inferior, output, unwinder
from .engine import Text


def _explain(tid: int, *, has_frames: bool = True) -> None:
    # Nobody asked, so a failure is not worth a message. "info shstk-bt" would give it.
    with contextlib.suppress(gdb.error, gdb.GdbError):
        with inferior.collected(tid) as session:
            if not (session.may_have_refusal() or unwinder.UNWINDER.enabled):
                return
            session.finish()
            refusal, overwritten = session.text(Text.REFUSAL), session.text(Text.OVERWRITTEN)
            frames = list(session.frames()) if unwinder.UNWINDER.enabled else []
        if refusal:
            output.notice(f'{refusal}. Type "info shstk-bt" for the true backtrace.')
        if has_frames:
            unwinder.warn_of_damage(frames)
        elif frames and overwritten:
            unwinder.warn_of_overwritten(overwritten)


def _on_stop(event: gdb.StopEvent) -> None:
    refusal_signal = getattr(event, "stop_signal", None) in ("SIGSEGV", "SIGABRT")
    thread = gdb.selected_thread()
    if thread is not None and (refusal_signal or unwinder.UNWINDER.enabled):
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

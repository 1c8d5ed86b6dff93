"""The line that GDB prints when it stops at a refused return, or opens a core of one."""

import contextlib

import gdb

import shstk

from . import caveats, inferior, output, unwinder

REFUSALS = {
    "overwritten": "its return address was overwritten",
    "stack-pointer": "its stack pointer is wrong",
    "jump": "a jump left the shadow stack behind",
    "stack-switch": "the program switched stacks by its own means",
}
REFUSAL_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGILL")  # the last for a wrong signature
RECOVERABLE = ("jump", "stack-switch")


def _describe_refusal(snapshot: shstk.Snapshot) -> str:
    thread = snapshot.report(limit=1).threads[0]
    if thread.refused_return is None:
        return ""
    cause = thread.refused_return.cause
    text = f"{caveats.label(thread.frames[0])} was stopped as it returned: {REFUSALS[cause]}"
    if cause in RECOVERABLE and snapshot.has_runtime:
        text += '; in a running program, "continue" lets the runtime recover'
    return text


def _explain(tid: int, *, has_frames: bool = True) -> None:
    is_unwinding = has_frames and unwinder.UNWINDER.is_active()
    if has_frames:
        unwinder.UNWINDER.announced_tid = tid
    # Nobody asked, so a failure is not worth a message. "info shstk-bt" would give it.
    with contextlib.suppress(gdb.error, gdb.GdbError):
        with inferior.snapshot(tid) as snapshot:
            refusal = _describe_refusal(snapshot) if snapshot.may_have_refusal() else ""
            hints = unwinder.UNWINDER.hints(snapshot) if is_unwinding else []
        if refusal:
            output.notice(f'{refusal}. Type "info shstk-bt" for the true backtrace.')
        unwinder.UNWINDER.announce(hints)
        caveats.warn_of_damage(hints)


def _on_stop(event: gdb.StopEvent) -> None:
    refusal_signal = getattr(event, "stop_signal", None) in REFUSAL_SIGNALS
    thread = gdb.selected_thread()
    if thread is not None and (refusal_signal or unwinder.UNWINDER.is_active()):
        _explain(inferior.thread_id(thread))


def _on_new_thread(event: gdb.NewThreadEvent) -> None:
    """GDB has no event for opening a core, but then it adds the crashing thread first.

    It has not read the libraries by then, so the unwinder tells of the frames later.
    """
    if inferior.connection_type() == "core" and len(gdb.selected_inferior().threads()) == 1:
        _explain(inferior.thread_id(event.inferior_thread), has_frames=False)


def install() -> None:
    gdb.events.stop.connect(_on_stop)
    gdb.events.new_thread.connect(_on_new_thread)
    if (thread := gdb.selected_thread()) is not None and thread.is_stopped():
        _explain(inferior.thread_id(thread))

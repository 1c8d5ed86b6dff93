"""Which inferiors have crashed: those that are cores, and those that a fatal signal has stopped."""

from collections.abc import Callable

import gdb

from . import inferior

FATAL_SIGNALS = {each.name for each in inferior.CRASH_SIGNALS}

# The number of the thread that crashed, by that of its inferior.
_crashed: dict[int, int] = {}


def exist() -> bool:
    return bool(_crashed)


def is_selected() -> bool:
    return gdb.selected_inferior().num in _crashed


def _is_in_call_from_gdb() -> bool:
    """Only GDB knows the frame that it makes for a call. To the engine, that looks like damage."""
    return bool(inferior.output_of("maintenance print dummy-frames"))


def install(on_change: Callable[[], None]) -> None:
    def begin(thread: gdb.InferiorThread) -> None:
        _crashed[thread.inferior.num] = thread.num
        on_change()

    def end(number: int) -> None:
        if _crashed.pop(number, None) is not None:
            on_change()

    def on_stop(event: gdb.StopEvent) -> None:
        thread = event.inferior_thread or gdb.selected_thread()
        if thread is None or inferior.connection_type() == "core":
            return
        if getattr(event, "stop_signal", None) in FATAL_SIGNALS and not _is_in_call_from_gdb():
            begin(thread)
        # In non-stop mode the event names its thread, and the one that crashed may not have moved.
        elif not event.inferior_thread or _crashed.get(thread.inferior.num) == thread.num:
            end(thread.inferior.num)

    def on_new_thread(event: gdb.NewThreadEvent) -> None:
        if inferior.connection_type() == "core" and not is_selected():
            begin(event.inferior_thread)

    gdb.events.stop.connect(on_stop)
    gdb.events.new_thread.connect(on_new_thread)
    gdb.events.exited.connect(lambda event: end(event.inferior.num))
    thread = gdb.selected_thread()
    if thread is None or not thread.is_stopped():
        return
    if inferior.connection_type() == "core" or (
        inferior.read_crash() and not _is_in_call_from_gdb()
    ):
        begin(thread)

"""The function whose return address was overwritten, in the last crash or the open core."""

import contextlib
import os

import gdb

import shstk

from .. import inferior
from ..downloads import Request
from .functions import Function, text_start

CRASH_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGILL", "SIGBUS")
NAME_IT = "Name a function: shstk-watch FUNCTION."


def _unnamed(snapshot: shstk.Snapshot, module: str | None, pc: int) -> Function:
    start = next((hint.function for hint in snapshot.hints() if hint.pc == pc), 0)
    text = text_start(module) if module else None
    if not module or not start or text is None:
        raise gdb.GdbError(f"The function whose return address was overwritten is lost. {NAME_IT}")
    bias = next(each.bias for each in snapshot.modules if each.start <= pc < each.end)
    return Function(f"{os.path.basename(module)}+{start - bias:#x}", module, start - text)


def _find_victim(tid: int, request: Request = Request.NONE) -> Function:
    with inferior.snapshot(tid, request=request) as snapshot:
        for thread in snapshot.threads:
            slots = [each for each in thread.check.damage if each.kind == "return-address"]
            if slots:
                frame = thread.frames[slots[0].frame]
                if frame.function:
                    return Function(f"'{frame.function}'")
                return _unnamed(snapshot, frame.module, frame.pc)
        found = [each.kind for thread in snapshot.threads for each in thread.check.damage]
    only = f", only a {found[0].replace('-', ' ')}" if found else ""
    raise gdb.GdbError(
        f"No return address is seen to be overwritten in that crash{only}. {NAME_IT}"
    )


class LastCrash:
    """It is examined as it happens, since the process is gone by the next `run`."""

    def __init__(self) -> None:
        self._result: Function | str = f"There has been no crash, and no core is open. {NAME_IT}"

    def on_stop(self, event: gdb.StopEvent) -> None:
        thread = gdb.selected_thread()
        if thread is None or getattr(event, "stop_signal", None) not in CRASH_SIGNALS:
            return
        with contextlib.suppress(gdb.error):
            try:
                self._result = _find_victim(inferior.thread_id(thread))
            except gdb.GdbError as error:
                self._result = str(error)

    def victim(self) -> Function:
        if inferior.connection_type() == "core":
            return _find_victim(0, Request.SCRIPTED)
        if isinstance(self._result, str):
            raise gdb.GdbError(self._result)
        return self._result

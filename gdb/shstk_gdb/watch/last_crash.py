"""The function that was smashed, in the last crash or the open core."""

import contextlib
import itertools
import os
from dataclasses import dataclass

import gdb

import shstk
from shstk.results import Damage, Frame

from .. import inferior
from ..downloads import Request
from .functions import RETURN_ADDRESS, Function, holder_of, text_start

CRASH_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGILL", "SIGBUS")
NAME_IT = "Name a function: shstk-watch FUNCTION."
KINDS = {
    "return-address": RETURN_ADDRESS,
    "canary": "canary",
    "frame-pointer": "saved frame pointer",
}  # as the library names them, in the order of preference


@dataclass(frozen=True)
class Victim:
    function: Function
    name: str
    slots: list[int]
    """All that are overwritten, with the function's own first."""


def _locate(snapshot: shstk.Snapshot, frame: Frame, damage: Damage) -> Function:
    """GDB may not take the name, as with a stripped program, so the place is kept too."""
    hint = next((hint for hint in snapshot.hints() if hint.pc == frame.pc), None)
    holder = holder_of(frame.pc - (frame.source != "registers"))
    start = holder[1] if holder else hint.function if hint else 0
    text = text_start(frame.module) if frame.module else None
    kind = KINDS[damage.kind]
    if frame.module and start and text is not None:
        bias = next(each.bias for each in snapshot.modules if each.start <= frame.pc < each.end)
        place = f"{os.path.basename(frame.module)}+{start - bias:#x}"
        if kind == RETURN_ADDRESS:
            name = f"'{frame.function}'" if frame.function else place
            return Function(name, frame.module, start - text)
        # In a recursion many frames have this PC, and the slot is in the first that ends above it.
        ends = [each.cfa for each in snapshot.hints() if each.pc == frame.pc]
        if cfa := min((end for end in ends if end > damage.slot), default=0):
            return Function(place, frame.module, start - text, kind, cfa - damage.slot)
    if frame.function and kind == RETURN_ADDRESS:
        return Function(f"'{frame.function}'")
    raise gdb.GdbError(f"The function whose {kind} was overwritten is lost. {NAME_IT}")


def _find_victim(tid: int, request: Request = Request.NONE) -> Victim:
    with inferior.snapshot(tid, request=request) as snapshot:
        for kind, thread in itertools.product(KINDS, snapshot.threads):
            for damage in thread.check.damage:
                if damage.kind == kind:
                    frame = thread.frames[damage.frame]
                    function = _locate(snapshot, frame, damage)
                    slots = [each.slot for each in (damage, *thread.check.damage)]
                    return Victim(function, frame.function or function.name, slots)
    raise gdb.GdbError(f"No return address or canary is seen to be overwritten there. {NAME_IT}")


class LastCrash:
    """It is examined as it happens, since the process is gone by the next `run`."""

    def __init__(self) -> None:
        self._result: Victim | str = f"There has been no crash, and no core is open. {NAME_IT}"

    def on_stop(self, event: gdb.StopEvent) -> Victim | None:
        """Returns the victim if this stop is a smash."""
        thread = gdb.selected_thread()
        if thread is None or getattr(event, "stop_signal", None) not in CRASH_SIGNALS:
            return None
        with contextlib.suppress(gdb.error):
            try:
                self._result = _find_victim(inferior.thread_id(thread))
            except gdb.GdbError as error:
                self._result = str(error)
            else:
                return self._result
        return None

    def victim(self) -> Victim:
        if inferior.connection_type() == "core":
            return _find_victim(0, Request.SCRIPTED)
        if isinstance(self._result, str):
            raise gdb.GdbError(self._result)
        return self._result

"""Before version 17, GDB steps over a breakpoint by running a copy of the instruction elsewhere.

For a call, that leaves the copy's address on the shadow stack, or none, and the return then faults.
"""

import re

import gdb

from . import inferior, native, output

FIXED_IN = 17


def _at_risk() -> bool:
    # A conditional breakpoint is stepped over with no event at all, so it is too late to wait until
    # the program is seen to have a shadow stack.
    kind = inferior.connection_type()
    if kind == "native":
        return native.machine_has_shadow_stack()
    in_use = gdb.parameter("non-stop") or gdb.parameter("displaced-stepping")
    return kind.endswith("remote") and bool(in_use)


class Guard:
    """Acts once, so that a user can turn the setting back on."""

    def __init__(self) -> None:
        self.acted = False

    def __call__(self, _event: object = None) -> None:
        if self.acted or not _at_risk() or gdb.parameter("displaced-stepping") is False:
            return
        self.acted = True
        gdb.execute("set displaced-stepping off")
        output.notice(
            f"displaced stepping is now off: before GDB {FIXED_IN}, it makes a program with a "
            "shadow stack fault after a breakpoint on a call."
        )


def install() -> None:
    major = re.match(r"\d+", gdb.VERSION)
    if major is None or int(major[0]) < FIXED_IN:
        guard = Guard()
        # Not at new_thread: that comes before the exec, and a command then would have GDB cache the
        # wrong auxiliary vector. Every program brings a new objfile, if only the vDSO.
        gdb.events.new_objfile.connect(guard)
        gdb.events.stop.connect(guard)
        guard()

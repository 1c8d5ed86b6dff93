"""True backtraces of core dumps and live processes, from their shadow stacks.

    import shstk

    for frame in shstk.open_core("core").threads[0].frames:
        print(frame.function, frame.file, frame.line)

Results have the names and meanings that `shstk-bt --json` gives them, with addresses as integers.
Failures raise a subclass of `shstk.Error`.
"""

from ._library import escape, register_names
from .errors import (
    AbsentError,
    CorruptError,
    Error,
    SystemCallError,
    TruncatedError,
    UnsupportedError,
    UsageError,
)
from .reader import Reader, Remedies, open_core, open_process, open_stream
from .results import (
    Cause,
    Check,
    Comparison,
    Damage,
    Departure,
    ExhaustedStack,
    Frame,
    Instruction,
    RefusedReturn,
    Report,
    ShadowStack,
    Signal,
    Site,
    Suspect,
    Thread,
    Walk,
)
from .snapshot import Hint, Repair, Snapshot
from .target import Crash, Target

__all__ = [
    "AbsentError",
    "Cause",
    "Check",
    "Comparison",
    "CorruptError",
    "Crash",
    "Damage",
    "Departure",
    "Error",
    "ExhaustedStack",
    "Frame",
    "Hint",
    "Instruction",
    "Reader",
    "RefusedReturn",
    "Remedies",
    "Repair",
    "Report",
    "ShadowStack",
    "Signal",
    "Site",
    "Snapshot",
    "Suspect",
    "SystemCallError",
    "Target",
    "Thread",
    "TruncatedError",
    "UnsupportedError",
    "UsageError",
    "Walk",
    "escape",
    "open_core",
    "open_process",
    "open_stream",
    "register_names",
]

"""True backtraces of core dumps and live processes, from their shadow stacks.

    import shstk

    for frame in shstk.open_core("core").threads[0].frames:
        print(frame.function, frame.file, frame.line)

Results have the names and meanings that `shstk-bt --json` gives them, with addresses as integers.
Their classes are in `shstk.results`, and for groups and profiles in `shstk.summaries`. Failures
raise a subclass of `shstk.Error`.
"""

from ._library import escape, is_system_code, register_names
from .errors import (
    AbsentError,
    CorruptError,
    Error,
    NoCrashError,
    SystemCallError,
    TruncatedError,
    UnsupportedError,
    UsageError,
)
from .reader import (
    Reader,
    Remedies,
    group_cores,
    group_inputs,
    open_core,
    open_process,
    open_stream,
    run,
)
from .snapshot import Hint, Repair, Snapshot
from .target import Crash, Target

__all__ = [
    "AbsentError",
    "CorruptError",
    "Crash",
    "Error",
    "Hint",
    "NoCrashError",
    "Reader",
    "Remedies",
    "Repair",
    "Snapshot",
    "SystemCallError",
    "Target",
    "TruncatedError",
    "UnsupportedError",
    "UsageError",
    "escape",
    "group_cores",
    "group_inputs",
    "is_system_code",
    "open_core",
    "open_process",
    "open_stream",
    "register_names",
    "run",
]

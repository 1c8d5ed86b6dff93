"""The exceptions. A message says what failed and what to try, and is safe to print."""

from . import _binding


class Error(Exception):
    """Any failure of the library."""

    warnings: tuple[str, ...] = ()
    """Those that came before a failure to open a snapshot."""


class SystemCallError(Error):
    """A system call failed, or memory ran out."""


class AbsentError(Error):
    """What was asked for is not there: a file, a process, a thread."""


class NoCrashError(AbsentError):
    """A program that was run did not crash."""

    ending: str
    """One of "exited", "killed" and "timed-out"."""
    status: int | None
    """The exit status, or the signal."""


class UnsupportedError(Error):
    """The input is well formed, but of another kind or past a limit."""


class TruncatedError(Error):
    """The input ends too soon to give any thread."""


class CorruptError(Error):
    """The input contradicts itself."""


class UsageError(Error):
    """The caller broke a rule, as by using a snapshot that is closed."""


BY_CODE: dict[int, type[Error]] = {
    _binding.ERROR_SYSTEM: SystemCallError,
    _binding.ERROR_ABSENT: AbsentError,
    _binding.ERROR_UNSUPPORTED: UnsupportedError,
    _binding.ERROR_TRUNCATED: TruncatedError,
    _binding.ERROR_CORRUPT: CorruptError,
    _binding.ERROR_USAGE: UsageError,
}

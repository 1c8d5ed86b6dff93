"""When the engine may ask a debuginfod server for a file.

A request tells the server which program is being debugged, and can take minutes. So it is made only
for a command of the user's, and only as `set debuginfod enabled` allows.
"""

import enum
import os

import gdb


class Request(enum.Enum):
    """Who asked for the work."""

    NONE = enum.auto()  # Nobody did: it is done at a stop, or for GDB's unwinding.
    SCRIPTED = enum.auto()
    TYPED = enum.auto()


def _parameter(name: str) -> str:
    """One of `set debuginfod`, or "" in a GDB that was built without debuginfod."""
    try:
        return str(gdb.parameter(f"debuginfod {name}") or "").strip()
    except RuntimeError:
        return ""


def _can_ask(request: Request) -> bool:
    """In batch mode and after `set confirm off`, GDB takes the answer to its own question as no."""
    return request is Request.TYPED and bool(gdb.parameter("confirm")) and os.isatty(0)


def _may_be_allowed(request: Request) -> bool:
    if request is Request.NONE or not _parameter("urls"):
        return False
    return _parameter("enabled") == "on" or (_parameter("enabled") == "ask" and _can_ask(request))


def _ask() -> None:
    """As with GDB's own question, the answer holds for the session."""
    gdb.write(f"shstk: a missing file may be downloaded from {_parameter('urls')}\n")
    try:
        answer = input("Enable debuginfod for this session? (y or [n]) ")
    except (EOFError, KeyboardInterrupt):
        answer = ""
    is_yes = answer.strip().lower() in ("y", "yes")
    gdb.set_parameter("debuginfod enabled", "on" if is_yes else "off")


class Consent:
    """The consent given to one reader. A reader never asks again for a file it was refused."""

    def __init__(self) -> None:
        self.request = Request.NONE
        self._servers = _parameter("urls")
        self._has_refused = False

    def is_given(self) -> bool:
        if _may_be_allowed(self.request) and _parameter("enabled") == "ask":
            _ask()
        is_allowed = _may_be_allowed(self.request)
        self._has_refused |= not is_allowed
        return is_allowed

    def may_now_give_more(self, request: Request) -> bool:
        """Whether a new reader could find a file that this one has done without."""
        return _may_be_allowed(request) and (
            self._has_refused or self._servers != _parameter("urls")
        )

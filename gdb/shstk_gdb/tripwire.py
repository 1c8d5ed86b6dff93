"""A hidden breakpoint that acts and goes on."""

import contextlib
from collections.abc import Callable

import gdb


class Tripwire(gdb.Breakpoint):  # type: ignore[misc]
    """Runs an action each time it is hit, and never stops the program, even if that fails."""

    def __init__(self, action: Callable[[], None], location: str) -> None:
        super().__init__(location, internal=True)
        self._action = action

    def stop(self) -> bool:
        with contextlib.suppress(gdb.error, OSError):
            self._action()
        return False

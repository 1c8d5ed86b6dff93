"""A hidden breakpoint that acts and goes on."""

import contextlib
from collections.abc import Callable

import gdb


class Tripwire(gdb.Breakpoint):  # type: ignore[misc]
    """An action that fails is passed over."""

    def __init__(self, action: Callable[[], None], location: str) -> None:
        super().__init__(location, internal=True)
        self._action = action

    def stop(self) -> bool:
        with contextlib.suppress(gdb.error, OSError):
            self._action()
        return False

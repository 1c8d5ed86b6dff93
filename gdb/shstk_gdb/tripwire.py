"""A hidden breakpoint that acts and goes on."""

import contextlib
from collections.abc import Callable, Iterator

import gdb


@contextlib.contextmanager
def in_c() -> Iterator[None]:
    """GDB parses a breakpoint's place in the current language, which may be Rust or Fortran."""
    language = gdb.parameter("language")
    gdb.execute("set language c", to_string=True)
    try:
        yield
    finally:
        gdb.execute(f"set language {language}", to_string=True)


class Tripwire(gdb.Breakpoint):  # type: ignore[misc]
    """Runs an action each time it is hit, and stops the program only if that returns True."""

    def __init__(self, action: Callable[[], bool | None], location: str) -> None:
        super().__init__(location, internal=True)
        self._action = action

    def stop(self) -> bool:
        with contextlib.suppress(gdb.error, OSError):
            return self._action() is True
        return False

"""Calling into the library one thread at a time, and back out of it."""

import collections
import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import _binding, errors
from ._library import escape


class Turns:
    """A reader and its snapshots are for one caller at a time."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder: int | None = None
        self._unclosed: collections.deque[tuple[Callable[[int], None], int]] = collections.deque()

    @contextlib.contextmanager
    def take(self) -> Iterator[None]:
        if self._holder == threading.get_ident():
            raise errors.UsageError("a callback may not use the reader that called it")
        try:
            with self._lock:
                try:
                    self._holder = threading.get_ident()
                    yield
                finally:
                    self._holder = None
        finally:
            self._close_pending()

    def close(self, function: Callable[[int], None], handle: int) -> None:
        """Never waits, for the garbage collector may call it in the middle of anyone's turn."""
        self._unclosed.append((function, handle))
        self._close_pending()

    def _close_pending(self) -> None:
        while self._unclosed and self._lock.acquire(blocking=False):
            try:
                if self._unclosed:
                    function, handle = self._unclosed.popleft()
                    function(handle)
            finally:
                self._lock.release()


class Callbacks:
    """A snapshot's or a reader's. An exception cannot pass through C, so it waits for `check`."""

    def __init__(self) -> None:
        self._kept: list[object] = []
        self._raised: list[BaseException] = []
        self.of_reader: Callbacks | None = None  # A snapshot uses these too, and may outlive it.

    def wrap(self, prototype: Any, function: Callable[..., int]) -> object:
        raised = self._raised

        def guarded(_context: object, *arguments: object) -> int:
            try:
                return 0 if raised else function(*arguments)
            except BaseException as error:
                raised.append(error)
                return 0

        self._kept.append(callback := prototype(guarded))
        return callback

    def check(self) -> None:
        """Raises each time, for by now the results rest on memory that was not read."""
        if self._raised:
            raise self._raised[0]
        if self.of_reader:
            self.of_reader.check()


def failure(error: _binding.Error) -> errors.Error:
    return errors.BY_CODE.get(error.code, errors.Error)(escape(error.message))

"""Opening snapshots."""

import ctypes
import weakref
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from . import _binding, errors
from ._calls import Callbacks, Turns, failure
from ._library import AnyPath, c_integer, c_string, escape, library, listed, sized
from .snapshot import Snapshot
from .target import Target, describe


class HasDescriptor(Protocol):
    def fileno(self) -> int: ...


class Remedies(NamedTuple):
    """How your user follows the advice in messages."""

    sysroot: str = "the argument sysroot"
    """This and the next complete "supply the file through ..."."""
    debug_dir: str = "the argument debug_dirs"
    one_thread: str = "choose one thread with the argument thread"
    all_threads: str = "leave the argument thread out to see them all"


class Reader:
    """Finds programs and debug files, and indexes each once for all the snapshots that it opens.

    Threads that share a reader take turns. Those with a reader each work at once.

    `may_download` is asked before each request to a debuginfod server. A reader does not look again
    for a file that it was refused.

    Each way of opening takes these:
      executable  the program, where it is not at the path that it ran from
      thread      the ID of the only thread to trace
      compare     make the frame-pointer and unwind-rule walks as well
    """

    def __init__(
        self,
        sysroot: AnyPath | None = None,
        *,
        debug_dirs: Sequence[AnyPath] = (),
        remedies: Remedies = Remedies(),  # noqa: B008 (it is immutable)
        may_download: Callable[[], bool] | None = None,
    ) -> None:
        if isinstance(debug_dirs, str | bytes):
            raise TypeError("debug_dirs takes a list of paths")
        options = sized(
            _binding.ReaderOptions,
            sysroot=c_string(sysroot) or None,
            debug_dirs=(ctypes.c_char_p * len(debug_dirs))(*map(c_string, debug_dirs)),
            debug_dir_count=len(debug_dirs),
            **{f"{name}_remedy": text.encode() for name, text in remedies._asdict().items()},
        )
        self._callbacks = Callbacks()
        if may_download:
            prototype = _binding.ReaderOptionsMayDownload
            options.may_download = self._callbacks.wrap(prototype, may_download)
        self._turns, error = Turns(), _binding.Error()
        self._handle = library().shstk_reader_open(options, error)
        if not self._handle:
            raise failure(error)
        close = library().shstk_reader_close
        self._finalizer = weakref.finalize(self, self._turns.close, close, self._handle)
        self._finalizer.atexit = False

    def close(self) -> None:
        """Snapshots that are still open stay usable."""
        self._finalizer()

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _open(self, callbacks: Callbacks, kind: str, source: object, options: object) -> Snapshot:
        engine, error = library(), _binding.Error()
        callbacks.of_reader = self._callbacks
        with self._turns.take():
            if not self._finalizer.alive:
                raise errors.UsageError("the reader is closed")
            open_it = getattr(engine, f"shstk_snapshot_open_{kind}")
            handle = open_it(self._handle, source, options, error)
            snapshot = Snapshot(handle, self._turns, callbacks) if handle else None
            callbacks.check()
            if snapshot is None:
                warnings = listed(engine.shstk_reader_warning, self._handle)
                problem = failure(error)
                problem.warnings = tuple(map(escape, warnings))
                raise problem
            return snapshot

    def open_core(
        self,
        path: AnyPath,
        *,
        executable: AnyPath | None = None,
        thread: int | None = None,
        compare: bool = False,
        defer: bool = False,
        find_file: Callable[[int], AnyPath | None] | None = None,
    ) -> Snapshot:
        """A core file, plain or compressed, or an apport report. It is never written to.

        With `defer`, frames are named and checked only when a result is first asked for.
        `find_file` gives the file on this machine that is mapped at an address, if it knows.
        """
        callbacks = Callbacks()
        options = _options(callbacks, executable, thread, compare, defer, find_file)
        return self._open(callbacks, "core", c_string(path), options)

    def open_stream(
        self,
        stream: HasDescriptor | int,
        *,
        executable: AnyPath | None = None,
        thread: int | None = None,
        compare: bool = False,
    ) -> Snapshot:
        """A core from a pipe of which nothing has been read, or from an open file."""
        callbacks = Callbacks()
        descriptor = c_integer(stream if isinstance(stream, int) else stream.fileno(), "stream")
        options = _options(callbacks, executable, thread, compare)
        return self._open(callbacks, "stream", descriptor, options)

    def open_process(
        self,
        pid: int,
        *,
        executable: AnyPath | None = None,
        thread: int | None = None,
        compare: bool = False,
    ) -> Snapshot:
        """Another process. It is held while its stacks are copied, and then goes on."""
        callbacks = Callbacks()
        options = _options(callbacks, executable, thread, compare)
        return self._open(callbacks, "process", c_integer(pid, "pid", 1), options)

    def open_target(
        self,
        target: Target,
        *,
        executable: AnyPath | None = None,
        thread: int | None = None,
        compare: bool = False,
        defer: bool = False,
        find_file: Callable[[int], AnyPath | None] | None = None,
    ) -> Snapshot:
        """A program that you read yourself. `defer` and `find_file` are as for `open_core`."""
        callbacks = Callbacks()
        options = _options(callbacks, executable, thread, compare, defer, find_file)
        return self._open(callbacks, "target", describe(target, callbacks), options)


def _options(
    callbacks: Callbacks,
    executable: AnyPath | None,
    thread: int | None,
    compare: bool,
    defer: bool = False,
    find_file: Callable[[int], AnyPath | None] | None = None,
) -> _binding.SnapshotOptions:
    options = sized(
        _binding.SnapshotOptions,
        executable=c_string(executable) or None,
        thread=c_integer(thread or 0, "thread"),
        compare=compare,
        defer=defer,
    )
    paths: list[object] = []

    def find(address: int) -> int:
        if find_file is None or not (path := c_string(find_file(address))):
            return 0
        paths.append(buffer := ctypes.create_string_buffer(path))
        return ctypes.addressof(buffer)

    if find_file:
        options.find_file = callbacks.wrap(_binding.SnapshotOptionsFindFile, find)
    return options


def open_core(
    path: AnyPath,
    sysroot: AnyPath | None = None,
    *,
    debug_dirs: Sequence[AnyPath] = (),
    executable: AnyPath | None = None,
    thread: int | None = None,
    compare: bool = False,
) -> Snapshot:
    """`Reader.open_core`, with a reader of its own."""
    with Reader(sysroot, debug_dirs=debug_dirs) as reader:
        return reader.open_core(path, executable=executable, thread=thread, compare=compare)


def open_stream(
    stream: HasDescriptor | int,
    sysroot: AnyPath | None = None,
    *,
    debug_dirs: Sequence[AnyPath] = (),
    executable: AnyPath | None = None,
    thread: int | None = None,
    compare: bool = False,
) -> Snapshot:
    """`Reader.open_stream`, with a reader of its own."""
    with Reader(sysroot, debug_dirs=debug_dirs) as reader:
        return reader.open_stream(stream, executable=executable, thread=thread, compare=compare)


def open_process(
    pid: int,
    sysroot: AnyPath | None = None,
    *,
    debug_dirs: Sequence[AnyPath] = (),
    executable: AnyPath | None = None,
    thread: int | None = None,
    compare: bool = False,
) -> Snapshot:
    """`Reader.open_process`, with a reader of its own."""
    with Reader(sysroot, debug_dirs=debug_dirs) as reader:
        return reader.open_process(pid, executable=executable, thread=thread, compare=compare)

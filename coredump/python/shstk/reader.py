"""The ways in: opening snapshots, grouping cores and profiling a process."""

from __future__ import annotations

import contextlib
import ctypes
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from . import _binding, errors
from ._calls import Callbacks, Turns, failure
from ._library import AnyPath, c_integer, c_string, c_strings, escape, library, listed, sized
from .snapshot import Snapshot
from .target import Target, describe

if TYPE_CHECKING:
    from . import summaries


_ENDINGS = {
    _binding.ENDING_EXITED: "exited",
    _binding.ENDING_KILLED: "killed",
    _binding.ENDING_TIMED_OUT: "timed-out",
}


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

    `ignore` has patterns of functions and modules for signatures to pass over, as `--ignore` does.

    `may_download` is asked before each request to a debuginfod server. A reader does not look again
    for a file that it was refused.

    Each way of opening takes these:
      executable  the program, where it is not at the path that it ran from
      thread      the ID of the only thread to trace
      compare     make the frame-pointer and unwind-rule walks as well
      explain     keep what recovery made of each word, in each thread's `scanned_words`
    """

    def __init__(
        self,
        sysroot: AnyPath | None = None,
        *,
        debug_dirs: Sequence[AnyPath] = (),
        ignore: Sequence[str] = (),
        remedies: Remedies = Remedies(),  # noqa: B008 (it is immutable)
        may_download: Callable[[], bool] | None = None,
    ) -> None:
        options = _reader_options(sysroot, debug_dirs, ignore, remedies)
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

    def __enter__(self) -> Reader:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _using(self) -> Iterator[ctypes.CDLL]:
        with self._turns.take():
            if not self._finalizer.alive:
                raise errors.UsageError("the reader is closed")
            yield library()

    def _failure(self, error: _binding.Error) -> errors.Error:
        problem = failure(error)
        problem.warnings = tuple(map(escape, listed(library().shstk_reader_warning, self._handle)))
        return problem

    def _open(self, callbacks: Callbacks, kind: str, *arguments: object) -> Snapshot:
        callbacks.of_reader, error = self._callbacks, _binding.Error()
        with self._using() as engine:
            open_it = getattr(engine, f"shstk_snapshot_open_{kind}")
            handle = open_it(self._handle, *arguments, error)
            snapshot = Snapshot(handle, self._turns, callbacks) if handle else None
            callbacks.check()
            if snapshot is None:
                raise self._failure(error)
            return snapshot

    def open_core(
        self,
        path: AnyPath,
        *,
        executable: AnyPath | None = None,
        thread: int | None = None,
        compare: bool = False,
        explain: bool = False,
        defer: bool = False,
        find_file: Callable[[int], AnyPath | None] | None = None,
    ) -> Snapshot:
        """A core or minidump, plain or compressed, or an apport report. It is never written to.

        With `defer`, frames are named and checked only when a result is first asked for.
        `find_file` gives the file on this machine that is mapped at an address, if it knows.
        """
        callbacks = Callbacks()
        options = _options(callbacks, executable, thread, compare, explain, defer, find_file)
        return self._open(callbacks, "core", c_string(path), options)

    def open_stream(
        self,
        stream: HasDescriptor | int,
        *,
        executable: AnyPath | None = None,
        thread: int | None = None,
        compare: bool = False,
        explain: bool = False,
    ) -> Snapshot:
        """A core from a pipe of which nothing has been read, or from an open file."""
        callbacks = Callbacks()
        descriptor = c_integer(stream if isinstance(stream, int) else stream.fileno(), "stream")
        options = _options(callbacks, executable, thread, compare, explain)
        return self._open(callbacks, "stream", descriptor, options)

    def open_process(
        self,
        pid: int,
        *,
        executable: AnyPath | None = None,
        thread: int | None = None,
        compare: bool = False,
        explain: bool = False,
    ) -> Snapshot:
        """Another process. It is held while its stacks are copied, and then goes on."""
        callbacks = Callbacks()
        options = _options(callbacks, executable, thread, compare, explain)
        return self._open(callbacks, "process", c_integer(pid, "pid", 1), options)

    def open_target(
        self,
        target: Target,
        *,
        executable: AnyPath | None = None,
        thread: int | None = None,
        compare: bool = False,
        explain: bool = False,
        defer: bool = False,
        find_file: Callable[[int], AnyPath | None] | None = None,
    ) -> Snapshot:
        """A program that you read yourself. `defer` and `find_file` are as for `open_core`."""
        callbacks = Callbacks()
        options = _options(callbacks, executable, thread, compare, explain, defer, find_file)
        return self._open(callbacks, "target", describe(target, callbacks), options)

    def run(
        self,
        arguments: Sequence[AnyPath],
        *,
        input: AnyPath | None = None,
        timeout: float | None = None,
        watch: bool = False,
        isolate: bool = False,
        executable: AnyPath | None = None,
        compare: bool = False,
        explain: bool = False,
    ) -> Snapshot:
        """Run a program to its crash, as `shstk-bt --run` does, or else raise `NoCrashError`.

        `input` is a file that replaces each @@ in the arguments, or else is standard input.
        `watch` runs a smash again to observe the write. `isolate` gives the program no terminal and
        no random addresses, and discards its output. `timeout` is in seconds.
        """
        callbacks, ending = Callbacks(), sized(_binding.Ending)
        command = _command(arguments, timeout, watch)
        command.input, command.isolate = c_string(input) or None, isolate
        options = _options(callbacks, executable, None, compare, explain)
        try:
            return self._open(callbacks, "run", command, options, ending)
        except errors.AbsentError as error:
            if ending.kind not in _ENDINGS:
                raise
            problem = errors.NoCrashError(*error.args)
            problem.ending = _ENDINGS[ending.kind]
            problem.status = None if ending.kind == _binding.ENDING_TIMED_OUT else ending.status
            raise problem from None

    def profile(
        self,
        pid: int,
        seconds: float,
        *,
        executable: AnyPath | None = None,
        thread: int | None = None,
        compare: bool = False,
        rate: int = 99,
        stacks: str = "true",
        goes_on: Callable[[int], bool] | None = None,
    ) -> summaries.Profile:
        """Sample another process, as `shstk-bt --sample` does. `compare` adds the audit.

        `stacks` is "true", "frame-pointers" or "unwind-rules". `goes_on` is told the number of
        samples so far, and ends the sampling by returning False. It runs on another thread, and
        must not use this reader. KeyboardInterrupt comes only once the sampling has ended.
        """
        from . import summaries

        kind = getattr(_binding, f"STACKS_{stacks.upper().replace('-', '_')}", None)
        if kind is None:
            raise ValueError(f'stacks is "true", "frame-pointers" or "unwind-rules": {stacks}')
        if not 0.001 <= seconds <= 1e9:
            raise ValueError(f"seconds is out of range: {seconds}")
        options = sized(
            _binding.ProfileOptions,
            executable=c_string(executable) or None,
            thread=c_integer(thread or 0, "thread"),
            rate=c_integer(rate, "rate", 1),
            compare=compare,
            stacks=kind,
            microseconds=int(seconds * 1e6),
        )
        callbacks, handle, error = Callbacks(), ctypes.c_void_p(), _binding.Error()
        callbacks.of_reader = self._callbacks
        if goes_on:
            ask, prototype = goes_on, _binding.ProfileOptionsGoesOn
            options.goes_on = callbacks.wrap(prototype, lambda _time, samples: bool(ask(samples)))
        with self._using() as engine:
            try:
                pid = c_integer(pid, "pid", 1)
                succeeded = engine.shstk_profile_process(self._handle, pid, options, handle, error)
                callbacks.check()
                if not succeeded:
                    raise self._failure(error)
                return summaries.read_profile(handle)
            finally:
                engine.shstk_profile_close(handle)


def _reader_options(
    sysroot: AnyPath | None,
    debug_dirs: Sequence[AnyPath],
    ignore: Sequence[str],
    remedies: Remedies,
) -> _binding.ReaderOptions:
    return sized(
        _binding.ReaderOptions,
        sysroot=c_string(sysroot) or None,
        debug_dirs=c_strings(debug_dirs, "debug_dirs"),
        debug_dir_count=len(debug_dirs),
        ignore=c_strings(ignore, "ignore"),
        ignore_count=len(ignore),
        **{f"{name}_remedy": text.encode() for name, text in remedies._asdict().items()},
    )


def _command(arguments: Sequence[AnyPath], timeout: float | None, watch: bool) -> _binding.Command:
    if timeout is not None and not 0.001 <= timeout <= 1e9:
        raise ValueError(f"timeout is out of range: {timeout}")
    return sized(
        _binding.Command,
        arguments=c_strings(arguments, "arguments"),
        argument_count=len(arguments),
        milliseconds=round((timeout or 0) * 1000),
        watch=watch,
    )


def _options(
    callbacks: Callbacks,
    executable: AnyPath | None,
    thread: int | None,
    compare: bool,
    explain: bool = False,
    defer: bool = False,
    find_file: Callable[[int], AnyPath | None] | None = None,
) -> _binding.SnapshotOptions:
    options = sized(
        _binding.SnapshotOptions,
        executable=c_string(executable) or None,
        thread=c_integer(thread or 0, "thread"),
        compare=compare,
        explain=explain,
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
    ignore: Sequence[str] = (),
    executable: AnyPath | None = None,
    thread: int | None = None,
    compare: bool = False,
    explain: bool = False,
) -> Snapshot:
    """`Reader.open_core`, with a reader of its own."""
    with Reader(sysroot, debug_dirs=debug_dirs, ignore=ignore) as reader:
        return reader.open_core(
            path, executable=executable, thread=thread, compare=compare, explain=explain
        )


def open_stream(
    stream: HasDescriptor | int,
    sysroot: AnyPath | None = None,
    *,
    debug_dirs: Sequence[AnyPath] = (),
    ignore: Sequence[str] = (),
    executable: AnyPath | None = None,
    thread: int | None = None,
    compare: bool = False,
    explain: bool = False,
) -> Snapshot:
    """`Reader.open_stream`, with a reader of its own."""
    with Reader(sysroot, debug_dirs=debug_dirs, ignore=ignore) as reader:
        return reader.open_stream(
            stream, executable=executable, thread=thread, compare=compare, explain=explain
        )


def open_process(
    pid: int,
    sysroot: AnyPath | None = None,
    *,
    debug_dirs: Sequence[AnyPath] = (),
    ignore: Sequence[str] = (),
    executable: AnyPath | None = None,
    thread: int | None = None,
    compare: bool = False,
    explain: bool = False,
) -> Snapshot:
    """`Reader.open_process`, with a reader of its own."""
    with Reader(sysroot, debug_dirs=debug_dirs, ignore=ignore) as reader:
        return reader.open_process(
            pid, executable=executable, thread=thread, compare=compare, explain=explain
        )


def run(
    arguments: Sequence[AnyPath],
    *,
    debug_dirs: Sequence[AnyPath] = (),
    ignore: Sequence[str] = (),
    input: AnyPath | None = None,
    timeout: float | None = None,
    watch: bool = False,
    isolate: bool = False,
) -> Snapshot:
    """`Reader.run`, with a reader of its own."""
    with Reader(debug_dirs=debug_dirs, ignore=ignore) as reader:
        return reader.run(arguments, input=input, timeout=timeout, watch=watch, isolate=isolate)


def group_cores(
    paths: Sequence[AnyPath],
    sysroot: AnyPath | None = None,
    *,
    debug_dirs: Sequence[AnyPath] = (),
    ignore: Sequence[str] = (),
    executable: AnyPath | None = None,
    compare: bool = False,
    limit: int = 0,
    jobs: int = 0,
) -> summaries.Groups:
    """Count cores, and the files in folders, by signature, as `shstk-bt --group` does."""
    options = sized(
        _binding.GroupOptions,
        reader=ctypes.pointer(_reader_options(sysroot, debug_dirs, ignore, Remedies())),
        snapshot=ctypes.pointer(_options(Callbacks(), executable, None, compare)),
    )
    return _group(paths, options, limit, jobs)


def group_inputs(
    paths: Sequence[AnyPath],
    arguments: Sequence[AnyPath],
    *,
    debug_dirs: Sequence[AnyPath] = (),
    ignore: Sequence[str] = (),
    timeout: float | None = 10,
    watch: bool = False,
    limit: int = 0,
    jobs: int = 0,
) -> summaries.Groups:
    """Run a program on files, and those in folders, as `shstk-bt --group --inputs` does."""
    options = sized(
        _binding.GroupOptions,
        reader=ctypes.pointer(_reader_options(None, debug_dirs, ignore, Remedies())),
        command=ctypes.pointer(_command(arguments, timeout, watch)),
    )
    return _group(paths, options, limit, jobs)


def _group(
    paths: Sequence[AnyPath], options: _binding.GroupOptions, limit: int, jobs: int
) -> summaries.Groups:
    from . import summaries

    report = sized(_binding.ReportOptions, json=True, limit=c_integer(limit, "limit"))
    options.report, options.jobs = ctypes.pointer(report), c_integer(jobs, "jobs")
    engine, error = library(), _binding.Error()
    handle = engine.shstk_groups_open(c_strings(paths, "paths"), len(paths), options, error)
    if not handle:
        raise failure(error)
    try:
        return summaries.read_groups(handle)
    finally:
        engine.shstk_groups_close(handle)

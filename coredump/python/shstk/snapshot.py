"""One stopped program."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from . import _binding, errors
from ._calls import Callbacks, Turns, failure
from ._library import (
    AnyPath,
    c_integer,
    escape,
    library,
    listed,
    register_names,
    sized,
    take_string,
)

if TYPE_CHECKING:
    from . import results

Value = TypeVar("Value")
STYLES = {
    name.removeprefix("STYLE_").lower(): number
    for name, number in vars(_binding).items()
    if name.startswith("STYLE_")
}


@dataclass(frozen=True)
class Hint:
    """What a debugger that unwinds the ordinary stack must be told of a frame."""

    pc: int
    stack_pointer: int
    cfa: int
    function: int
    """Where its code starts; set with either of the next two."""
    needs_help: bool
    """A debugger would get its caller wrong, and should use `caller`."""
    ends_backtrace: bool
    """Its caller is not known."""
    overwritten: bool
    caller: Mapping[str, int]
    """The registers that are known to be right, by name."""
    deduced: bool = False
    has_other_pcs: bool = False
    """The line, inlined calls and variables at `pc` may be those of another call."""
    is_wild_return: bool = False
    """`pc` is where a function returned to, and `caller` is that function's."""
    tail_calls: tuple[int, ...] = ()
    """The address after each tail call between the frame and `caller`, innermost first."""
    is_precaution: bool = False
    """The stack shows no damage, and a debugger may know better than this hint."""
    skips_frames: bool = False
    """Frames of generated code may be missing before `caller`."""


@dataclass(frozen=True)
class Repair:
    words_changed: int
    description: str
    partial: bool
    """The copy gives only a part of some chain. A new warning says which."""


class _FromReport(Generic[Value]):
    """An attribute of a snapshot, whose value is a field of its whole report."""

    def __init__(self, pick: Callable[[results.Report], Value]) -> None:
        self._pick = pick

    def __get__(self, snapshot: Snapshot | None, _owner: object) -> Value:
        return self._pick(snapshot._whole) if snapshot else cast(Value, self)


class Snapshot:
    """The results of `open_core` and its like.

    It holds the core open until it is closed, by `with` or `close`, or is no longer referred to.
    The threads and frames that were taken from it stay usable.
    """

    def __init__(self, handle: int, turns: Turns, callbacks: Callbacks) -> None:
        self._handle, self._turns, self._callbacks = handle, turns, callbacks
        close = library().shstk_snapshot_close
        self._finalizer = weakref.finalize(self, turns.close, close, handle)
        self._finalizer.atexit = False

    def close(self) -> None:
        self._finalizer()

    def __enter__(self) -> Snapshot:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _using(self) -> Iterator[ctypes.CDLL]:
        with self._turns.take():
            if not self._finalizer.alive:
                raise errors.UsageError("the snapshot is closed")
            yield library()
            self._callbacks.check()

    def _call(self, name: str, *arguments: object) -> Any:
        """One of the functions that can fail."""
        error = _binding.Error()
        with self._using() as engine:
            result = getattr(engine, f"shstk_snapshot_{name}")(self._handle, *arguments, error)
        if not result:
            raise failure(error)
        return result

    @functools.cached_property
    def _whole(self) -> results.Report:
        return self.report()

    threads = _FromReport(lambda report: report.threads)
    """The one that crashed comes first."""
    schema = _FromReport(lambda report: report.schema)
    executable = _FromReport(lambda report: report.executable)
    command = _FromReport(lambda report: report.command)
    signal = _FromReport(lambda report: report.signal)
    fault_address = _FromReport(lambda report: report.fault_address)
    cause = _FromReport(lambda report: report.cause)
    signature = _FromReport(lambda report: report.signature)
    signature_basis = _FromReport(lambda report: report.signature_basis)
    pid = _FromReport(lambda report: report.pid)
    architecture = _FromReport(lambda report: report.architecture)
    time = _FromReport(lambda report: report.time)
    modules = _FromReport(lambda report: report.modules)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each names a cause and what to do about it, and is safe to print."""
        self._call("finish")
        with self._using() as engine:
            found = listed(engine.shstk_snapshot_warning, self._handle)
        return tuple(map(escape, found))

    @property
    def has_runtime(self) -> bool:
        """Whether libshstk was in the program, preloaded or linked."""
        with self._using() as engine:
            engine.shstk_snapshot_program(self._handle, program := sized(_binding.Program))
        return bool(program.has_runtime)

    def may_have_refusal(self) -> bool:
        """Whether the first thread may have been stopped in a return. Cheap after `defer`."""
        with self._using() as engine:
            return bool(engine.shstk_snapshot_may_have_refusal(self._handle))

    def _format(self, limit: int, **options: object) -> str:
        self._call("finish")
        given = sized(_binding.ReportOptions, limit=c_integer(limit, "limit"), **options)
        return take_string(self._call("format", given))

    def json(self, *, limit: int = 0) -> str:
        """What `shstk-bt --json` prints, with at most `limit` frames of each thread."""
        return self._format(limit, json=True)

    def sanitizer_text(self, *, limit: int = 0) -> str:
        """What `shstk-bt --format=sanitizer` prints."""
        return self._format(limit, sanitizer=True)

    def report(self, *, limit: int = 0) -> results.Report:
        """The same as objects."""
        from . import results  # which is slow to load, and GDB imports this file as it starts

        return results.parse(self.json(limit=limit))

    def text(
        self,
        *,
        limit: int = 0,
        check: bool = False,
        source: int | None = None,
        styles: Mapping[str, str] | None = None,
        each_thread: bool = False,
    ) -> str:
        """What `shstk-bt` prints.

        `source` shows each frame's line, and that many on each side. `styles` has a terminal's
        escape sequence for any of address, function, file, variable, alert and aside.
        """
        escapes = (ctypes.c_char_p * len(STYLES))()
        for name, sequence in (styles or {}).items():
            escapes[STYLES[name]] = sequence.encode()
        return self._format(
            limit,
            check=check,
            each_thread=each_thread,
            source=source is not None,
            source_context=c_integer(source or 0, "source"),
            styles=escapes,
            style_count=len(escapes),
        )

    def repair(self, path: AnyPath) -> Repair:
        """Write to a new file a copy of the core in which any debugger sees the true chain."""
        self._call("finish")
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as copy:
            try:
                done, error = sized(_binding.Repair), _binding.Error()
                with self._using() as engine:
                    if not engine.shstk_snapshot_repair(self._handle, copy.fileno(), done, error):
                        raise failure(error)
                    return Repair(done.words_changed, done.description.decode(), done.partial)
            except BaseException:
                os.unlink(path)
                raise

    def thread_ids(self) -> list[int]:
        """Those of `threads`, without the cost of building a report."""
        self._call("finish")
        tids: list[int] = []
        with self._using() as engine:
            while trace := engine.shstk_snapshot_trace(self._handle, len(tids)):
                engine.shstk_trace_thread(trace, state := sized(_binding.ThreadState))
                tids.append(state.tid)
        return tids

    def hints(self, index: int = 0, *, sparse: bool = False) -> list[Hint]:
        """For the frames of `threads[index]` that are not inlined, and for some hooks.

        `sparse` keeps only those that have a flag set, and the one after each. On a deep stack
        that is much faster.
        """
        self._call("finish")
        hints = []
        with self._using() as engine:
            trace = engine.shstk_snapshot_trace(self._handle, c_integer(index, "index"))
            if not trace:
                raise IndexError(f"there is no thread at index {index}")
            engine.shstk_snapshot_program(self._handle, program := sized(_binding.Program))
            names = list(enumerate(register_names(program.machine)))
            cursor, hint = ctypes.c_size_t(), sized(_binding.Hint)
            has_flag = False
            while engine.shstk_trace_next_hint(trace, cursor, hint):
                flags = hint.needs_help, hint.ends_backtrace, hint.overwritten
                doubts = hint.deduced, hint.has_other_pcs, hint.is_wild_return
                follows_flag, has_flag = has_flag, True in flags or True in doubts
                if sparse and not has_flag and not follows_flag:
                    continue
                known = hint.known_registers
                caller = {name: hint.registers[at] for at, name in names if known >> at & 1}
                place = hint.pc, hint.stack_pointer, hint.cfa, hint.function
                tail_calls = tuple(hint.tail_calls[: hint.tail_call_count])
                rest = tail_calls, hint.is_precaution, hint.skips_frames
                hints.append(Hint(*place, *flags, caller, *doubts, *rest))
        return hints

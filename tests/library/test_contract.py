"""The header's rules, where the Python package would hide them."""

import ctypes
import os
import shutil

import pytest

from shstk import _binding as c
from shstk._library import library, sized


@pytest.fixture
def engine():
    return library()


@pytest.fixture
def reader(engine):
    handle = engine.shstk_reader_open(None, None)
    yield handle
    engine.shstk_reader_close(handle)


@pytest.fixture
def open_core(engine, reader, crashes):
    """Gives the snapshot, or else the error."""
    opened = []

    def open_it(options=None, core=None):
        path, error = bytes(core or crashes("other_thread").core), c.Error()
        options = options and ctypes.cast(
            ctypes.pointer(options), ctypes.POINTER(c.SnapshotOptions)
        )
        opened.append(engine.shstk_snapshot_open_core(reader, path, options, error))
        return opened[-1] or error

    yield open_it
    for snapshot in opened:
        engine.shstk_snapshot_close(snapshot)


def longer(kind):
    """The struct as a later release might have it."""

    class Longer(ctypes.Structure):
        _fields_ = (*kind._fields_, ("added", ctypes.c_uint64))

    return Longer


def test_options_beyond_an_older_struct_are_not_read(open_core):
    options = sized(c.SnapshotOptions, thread=1)
    assert open_core(options).code == c.ERROR_ABSENT
    options.size = c.SnapshotOptions.thread.offset
    assert isinstance(open_core(options), int)


def test_newer_options_are_refused_only_if_they_ask_for_something(open_core):
    assert isinstance(open_core(sized(longer(c.SnapshotOptions))), int)
    assert open_core(sized(longer(c.SnapshotOptions), added=1)).code == c.ERROR_UNSUPPORTED


def test_a_forgotten_size_is_named(open_core):
    error = open_core(c.SnapshotOptions(thread=1))
    assert (error.code, b"sizeof" in error.message) == (c.ERROR_USAGE, True)


def test_results_fill_as_much_as_the_caller_has(engine, open_core):
    trace = engine.shstk_snapshot_trace(open_core(), 0)
    older = c.Frame(size=c.Frame.line.offset, line=4711)
    assert engine.shstk_trace_frame(trace, 0, older)
    assert (older.size, older.function, older.line) == (c.Frame.line.offset, b"crash_here", 4711)

    newer = sized(longer(c.Frame), added=4711)
    assert engine.shstk_trace_frame(trace, 0, c.Frame.from_buffer(newer))
    assert (newer.size, newer.function, newer.added) == (ctypes.sizeof(newer), b"crash_here", 0)


def test_every_list_ends(engine, open_core):
    snapshot = open_core()
    trace, frame, thread = (
        engine.shstk_snapshot_trace(snapshot, 0),
        sized(c.Frame),
        sized(c.ThreadState),
    )
    engine.shstk_trace_thread(trace, thread)
    assert engine.shstk_trace_frame(trace, thread.frame_count - 1, frame)
    for index in thread.frame_count, 2**64 - 1:
        assert not engine.shstk_snapshot_trace(snapshot, index)
        assert not engine.shstk_trace_frame(trace, index, frame)
        assert not engine.shstk_trace_candidate(trace, index, frame)
        assert not engine.shstk_trace_damage(trace, index, sized(c.Damage))
        assert not engine.shstk_trace_suspect(trace, index, sized(c.Suspect))
        assert not engine.shstk_trace_writer(trace, index, sized(c.Writer))
        assert not engine.shstk_trace_writer_place(trace, 0, index, frame)
        assert not any(engine.shstk_trace_place(trace, place, index, frame) for place in range(99))
    assert not engine.shstk_trace_walk(trace, c.WALK_FRAME_POINTERS, sized(c.Walk))
    assert not engine.shstk_trace_origin(trace, 99, sized(c.Origin))


def test_a_deferred_snapshot_has_no_results_until_it_is_finished(engine, open_core):
    snapshot, error = open_core(sized(c.SnapshotOptions, defer=True)), c.Error()
    assert not engine.shstk_snapshot_trace(snapshot, 0)
    assert not engine.shstk_snapshot_format(snapshot, None, error)
    assert error.code == c.ERROR_USAGE
    assert engine.shstk_snapshot_finish(snapshot, None)
    trace = engine.shstk_snapshot_trace(snapshot, 0)
    assert engine.shstk_snapshot_finish(snapshot, None)
    assert engine.shstk_snapshot_trace(snapshot, 0) == trace is not None


def test_a_repair_is_never_written_over_the_core(engine, open_core, crashes, tmp_path):
    original = crashes("text_overflow").core
    core = tmp_path / shutil.copy(original, tmp_path)
    descriptor, error = os.open(core, os.O_RDWR), c.Error()
    assert not engine.shstk_snapshot_repair(
        open_core(core=core), descriptor, sized(c.Repair), error
    )
    os.close(descriptor)
    assert error.code == c.ERROR_USAGE
    assert core.read_bytes() == original.read_bytes()

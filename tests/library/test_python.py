"""`import shstk`, outside GDB."""

import concurrent.futures
import dataclasses
import gc
import json
import os
import pickle
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

import shstk
import shstk.results
from support.cores import MACHINE, NT_FILE, PAGE, Core
from support.crashes import NEEDS_SLOT_ABOVE, SLOT_ABOVE
from support.tools import run
from support.traces import SCHEMA, SHSTK_BT, assert_chain, text, trace

EM_68K, NT_AUXV = 4, 6
CORES = [
    ("text_overflow", "gcc-O2"),
    ("inlined_overflow", "gcc-frames"),
    ("other_thread", "soft-O2"),
    ("mutual_recursion", "gcc-O2"),
    ("null_call", "plain"),
]


def as_dicts(frames):
    return [dataclasses.asdict(frame) for frame in frames]


def assert_same(value, expected):
    if isinstance(expected, dict):
        for name, inner in expected.items():
            assert_same(getattr(value, name), inner)
    elif isinstance(expected, list):
        for item, inner in zip(value, expected, strict=True):
            assert_same(item, inner)
    elif isinstance(value, bytes):
        assert value.hex() == expected
    elif isinstance(value, int) and isinstance(expected, str):
        assert hex(value) == expected
    else:
        assert (value, type(value)) == (expected, type(expected))


def test_the_chain_of_a_smashed_stack(crashes):
    thread = shstk.open_core(crashes("text_overflow", SLOT_ABOVE).core).threads[0]
    assert thread.frames[0].function == "read_name"
    assert_chain(as_dicts(thread.frames), "read_name? text_overflow main")
    assert (thread.check.verdict, thread.check.suspect.variable) == ("damaged", "name")
    assert thread.refused_return.found.pc == thread.check.damage[0].found
    assert pickle.loads(pickle.dumps(thread)) == thread


@pytest.mark.parametrize(("scenario", "build"), CORES)
def test_it_has_all_that_shstk_bt_says(crashes, scenario, build):
    core = crashes(scenario, build).core
    with shstk.open_core(core, compare=True) as snapshot:
        assert_same(snapshot, trace("--compare", core))
        assert_same(snapshot.report(limit=2), trace("--compare", "-n2", core))
        shown = text("--compare", "--check", "--source=1", "-n3", core, status=None)
        assert snapshot.text(check=True, source=1, limit=3) == shown


def test_every_object_of_the_schema_has_a_class():
    described = []
    json.loads(SCHEMA.read_text(), object_hook=lambda node: described.append(node) or node)
    shapes = {frozenset(node["properties"]) for node in described if "properties" in node}
    classes = filter(dataclasses.is_dataclass, vars(shstk.results).values())
    assert shapes == {frozenset(each.name for each in dataclasses.fields(kind)) for kind in classes}


def test_reasons_have_codes_and_python_has_its_own_remedies(crashes):
    (plain,) = shstk.open_core(crashes("null_call", "plain").core).threads
    assert (plain.incomplete_code, plain.check.reason_code) == ("no-shadow-stack",) * 2
    saved = shstk.open_core(crashes("one_byte", suffix=".gcore").core).threads[0]
    assert (saved.complete, saved.incomplete_code) == (False, "no-pointer")
    with pytest.raises(shstk.AbsentError, match="no thread 1; leave the argument thread out"):
        shstk.open_core(crashes("one_byte").core, thread=1)


def test_a_pipe(crashes):
    core = crashes("text_overflow").core
    with subprocess.Popen(["zstd", "-c", core], stdout=subprocess.PIPE) as zstd:
        snapshot = shstk.open_stream(zstd.stdout)
        os.fstat(zstd.stdout.fileno())  # it is still ours
    assert snapshot.threads == shstk.open_core(core).threads


def test_a_child_process_goes_on_and_keeps_its_exit_status():
    script = "echo ready; read line; exit 7"
    with subprocess.Popen(["sh", "-c", script], stdin=-1, stdout=-1) as child:
        child.stdout.readline()
        deadline = time.monotonic() + 30
        while "S (sleeping)" not in Path(f"/proc/{child.pid}/status").read_text():
            assert time.monotonic() < deadline
        (thread,) = shstk.open_process(child.pid).threads
    assert (thread.tid, child.returncode) == (child.pid, 7)
    assert "read" in thread.frames[0].function


@pytest.fixture
def target(crashes):
    """The program in a core, served through callbacks."""
    core = Core.read(crashes("text_overflow", SLOT_ABOVE).core)

    def read_memory(address, size):
        for each in core.segments:
            if each.address <= address < each.end:
                return each.data[address - each.address :][:size]
        return b""

    note = core.note(NT_FILE).data
    count = int.from_bytes(note[:8], "little")
    rows = struct.iter_unpack("<3Q", note[16 : 16 + 24 * count])
    paths = os.fsdecode(bytes(note[16 + 24 * count :])).split("\0")
    files = {
        start: (page * PAGE, path) for (start, _, page), path in zip(rows, paths, strict=False)
    }
    maps = ""
    for each in core.segments:
        mode = "".join(flag if each.flags & 4 >> at else "-" for at, flag in enumerate("rwx"))
        offset, path = files.get(each.address, (0, ""))
        maps += f"{each.address:x}-{each.end:x} {mode}p {offset:x} 0:0 0 {path}\n"
    registers = {name: core.register(name) for name in MACHINE.offsets}
    registers[MACHINE.shadow_register] = core.shadow_pointer
    vector = memoryview(core.note(NT_AUXV).data).cast("Q").tolist()
    crash = shstk.Crash(signal.SIGSEGV, core.signal_code, 0)
    return shstk.Target(MACHINE.number, read_memory, {4711: registers}, crash, maps, vector)


def test_a_callers_own_target(target):
    assert set(target.threads[4711]) < set(shstk.register_names(MACHINE.number))
    snapshot = shstk.Reader().open_target(target)
    (thread,) = snapshot.threads
    assert_chain(as_dicts(thread.frames), "read_name? text_overflow main")
    assert (thread.tid, thread.complete, thread.check.verdict) == (4711, True, "damaged")
    smashed, caller = snapshot.hints()[:2]
    assert (smashed.needs_help, caller.needs_help) == (True, False)
    assert smashed.caller[MACHINE.pc] == caller.pc == thread.frames[1].pc


def test_a_target_that_cannot_be_read(target):
    reader = shstk.Reader()
    with pytest.raises(ZeroDivisionError):
        reader.open_target(dataclasses.replace(target, read_memory=lambda *_: 1 / 0))
    with pytest.raises(shstk.UsageError, match="callback may not"):
        reader.open_target(dataclasses.replace(target, read_memory=lambda *_: reader.open_core("")))
    with pytest.raises(shstk.UnsupportedError):
        reader.open_target(dataclasses.replace(target, machine=EM_68K))
    with pytest.raises(shstk.UsageError, match="and a thread"):
        reader.open_target(dataclasses.replace(target, threads={}))
    (thread,) = reader.open_target(dataclasses.replace(target, read_memory=lambda *_: b"")).threads
    assert (len(thread.frames), thread.incomplete_code) == (1, "missing-memory")
    (thread,) = reader.open_target(dataclasses.replace(target, threads={1: {}})).threads
    assert (thread.frames, thread.incomplete_code) == ((), "not-stopped")


def test_bad_input_raises_what_it_is(crashes, tmp_path):
    whole = crashes("text_overflow").core.read_bytes()
    (tmp_path / "text").write_text("This is no core. " * 10)
    (tmp_path / "short").write_bytes(whole[:100])
    for name, kind in [
        ("missing", shstk.AbsentError),
        (".", shstk.UnsupportedError),
        ("text", shstk.UnsupportedError),
        ("short", shstk.TruncatedError),
    ]:
        with pytest.raises(kind) as raised:
            shstk.open_core(tmp_path / name)
        assert f": {raised.value}\n" in run(SHSTK_BT, tmp_path / name, status=2).stderr
    with pytest.raises(ValueError, match="null byte"):
        shstk.open_core(f"{crashes('text_overflow').core}\0more")
    with pytest.raises(ValueError, match="out of range"):
        shstk.open_process(2**32 + os.getppid())
    with pytest.raises(shstk.UnsupportedError, match="this very process"):
        shstk.open_process(os.getpid())
    assert "is no directory" in shstk.open_core(crashes("one_byte").core, "/nowhere").warnings[0]


def test_each_core_gets_the_warnings_about_its_own_files(crashes, tmp_path):
    sound = crashes("through_qsort").core
    libc = next(f.module for f in shstk.open_core(sound).threads[0].frames if "libc" in f.module)
    moved = Core.read(sound)
    moved.rename_file(libc.encode(), b"/\033[2Jgone.so")
    moved = moved.write(tmp_path / "moved")
    reader = shstk.Reader()
    first, other, again = (reader.open_core(core, defer=True) for core in (moved, sound, moved))
    (warning,) = first.warnings
    assert "/\\x1b[2Jgone.so" in warning
    assert (other.warnings, again.warnings) == ((), first.warnings)


@pytest.mark.parametrize("shared", [False, True])
def test_threads_get_the_same_answers(crashes, shared):
    cores = [crashes(*each).core for each in CORES]
    expected = [shstk.open_core(core).json(limit=50) for core in cores]
    common = shstk.Reader()

    def read_all(_):
        reader = common if shared else shstk.Reader()
        return [reader.open_core(core).json(limit=50) for core in cores]

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_all, range(4))) == [expected] * 4


def test_lifetimes(crashes):
    core = crashes("text_overflow").core
    gc.collect()
    descriptors = set(os.listdir("/proc/self/fd"))
    with shstk.Reader() as reader:
        kept, closed = reader.open_core(core, defer=True), reader.open_core(core)
    with pytest.raises(shstk.UsageError, match="reader is closed"):
        reader.open_core(core)
    thread = closed.threads[0]
    closed.close()
    closed.close()
    with pytest.raises(shstk.UsageError, match="snapshot is closed"):
        closed.text()
    assert kept.threads[0] == thread
    del kept
    assert set(os.listdir("/proc/self/fd")) == descriptors


def test_a_repair(crashes, tmp_path):
    core = shutil.copy(crashes("text_overflow").core, tmp_path)
    snapshot = shstk.open_core(core)
    repair = snapshot.repair(tmp_path / "fixed")
    assert repair.words_changed == len(repair.description.splitlines()) > 0
    assert shstk.open_core(tmp_path / "fixed").threads[0].check.verdict == "intact"
    with pytest.raises(FileExistsError):
        snapshot.repair(core)
    with pytest.raises(shstk.AbsentError, match="nothing to repair it from"):
        shstk.open_core(crashes("null_call", "plain").core).repair(tmp_path / "none")
    assert sorted(os.listdir(tmp_path)) == ["fixed", "text_overflow.core"]


@NEEDS_SLOT_ABOVE
@pytest.mark.parametrize("scenario", ["several_calls", "two_callers"])
def test_recovered_frames(unshadowed, scenario):
    core = unshadowed(scenario).core
    snapshot = shstk.open_core(core)
    assert_same(snapshot.report(), trace(core))
    assert b"A" * 8 in snapshot.threads[0].check.overwritten.bytes
    hint = snapshot.hints()[1]
    assert (hint.deduced, hint.has_other_pcs) == (True, scenario == "several_calls")
    assert not snapshot.threads[0].scanned_words
    explained = shstk.open_core(core, explain=True)
    assert_same(explained.report(), trace("--explain", core))
    assert any(word.taken for word in explained.threads[0].scanned_words)

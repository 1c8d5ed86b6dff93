"""Each form in which a core arrives gives the same frames as the clean one."""

import gzip
import lzma
import os
import pty
import shutil
import struct
import subprocess
import threading
import zlib

import pytest

from support.cores import MACHINE, PAGE, Core, Note, Segment, apport_report
from support.crashes import TEXT_OVERFLOW
from support.tools import need, run
from support.traces import SHSTK_BT, all_frames, functions, text, trace


def through(program, *options):
    return lambda data: run(need(program), "-c", *options, input=data, text=False).stdout


def in_pieces(compress, between=b""):
    return lambda data: between + compress(data[:5000]) + between + compress(data[5000:]) + between


SKIPPABLE = struct.pack("<II", 0x184D2A53, 5) + b"hello"
WRAPPINGS = {
    "plain": bytes,
    "zstd": through("zstd"),
    "zstd frames": in_pieces(through("zstd"), SKIPPABLE),
    "lz4 as systemd writes it": through("lz4", "-B5", "-BD", "--no-frame-crc"),
    "lz4 frames": in_pieces(through("lz4"), SKIPPABLE),
    "xz streams": in_pieces(lambda data: lzma.compress(data, preset=0) + bytes(4)),
    "gzip members": in_pieces(gzip.compress),
    "zlib": zlib.compress,
    "apport": apport_report,
    "compressed apport": lambda data: gzip.compress(apport_report(data)),
}


def from_pipe(path, *arguments, **options):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        return trace(*arguments, "-", stdin=cat.stdout, **options)


def assert_same_every_way(path, clean):
    assert trace(path)["threads"] == clean["threads"]
    assert from_pipe(path)["threads"] == clean["threads"]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_wrappings_are_told_by_content(crashes, wrapping, tmp_path):
    core = crashes("nested_signals").core
    path = tmp_path / "misleading.txt"
    path.write_bytes(WRAPPINGS[wrapping](core.read_bytes()))
    clean = trace(core, status=0)
    assert trace(path) == from_pipe(path) == clean
    assert os.listdir(tmp_path) == [path.name]


def test_a_named_pipe(crashes, tmp_path):
    core, fifo = crashes("other_thread").core, tmp_path / "fifo"
    os.mkfifo(fifo)
    writer = threading.Thread(target=fifo.write_bytes, args=(gzip.compress(core.read_bytes()),))
    writer.start()
    assert trace(fifo) == trace(core)
    writer.join()


def test_nothing_is_written_anywhere(crashes, tmp_path):
    path = tmp_path / "core.gz"
    path.write_bytes(gzip.compress(crashes("decoys").core.read_bytes()))
    environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}  # It cannot work under ptrace.
    calls = run(need("strace"), "-f", "-e", "%file,memfd_create", SHSTK_BT, path, env=environment)
    assert str(path) in calls.stderr
    assert not any(word in calls.stderr for word in ("O_WRONLY", "O_RDWR", "O_CREAT", "memfd"))


def add_foreign_notes(core):
    core.notes.insert(1, Note("QNX", MACHINE.shadow_note, bytearray(b"\x09" * 24)))
    core.notes.append(Note("LINUX2", MACHINE.shadow_note, bytearray(b"\x11" * 24)))
    core.notes.insert(0, Note("", 77, bytearray(b"odd")))


def add_many_segments(core):
    core.segments[:0] = (Segment(0x1000_0000 + 2 * PAGE * n, PAGE) for n in range(70_000))


@pytest.mark.parametrize("notes_last", [False, True])
@pytest.mark.parametrize(
    "change", [add_foreign_notes, add_many_segments, lambda core: core.segments.reverse()]
)
@pytest.mark.parametrize("build", ["gcc-O2", "soft-O2"])
def test_layouts(crashes, build, change, notes_last, tmp_path):
    original = crashes("other_thread", build).core
    core = Core.read(original)
    change(core)
    path = core.write(tmp_path / "core", notes_last=notes_last, note_segments=3)
    assert_same_every_way(path, trace(original))


@pytest.mark.parametrize("notes_last", [False, True])
@pytest.mark.parametrize("build", ["gcc-O2", "soft-O2"])
def test_a_stream_larger_than_the_budget(crashes, build, notes_last, tmp_path):
    original = crashes("other_thread", build).core
    core = Core.read(original)
    heap = bytearray(b"heap" * (12 << 20))
    core.segments.insert(0, Segment(0x1000_0000, len(heap), data=heap))
    core.segments.append(Segment(0x2000_0000, len(heap), data=heap))
    path = core.write(tmp_path / "core", notes_last=notes_last)
    assert from_pipe(path) == trace(original)
    path.unlink()


def test_a_compressed_gcore(crashes, tmp_path):
    core = crashes("nested_signals", suffix=".gcore").core
    path = tmp_path / "core"
    path.write_bytes(through("zstd")(core.read_bytes()))
    assert_same_every_way(path, trace(core))


@pytest.mark.parametrize("name", [b"with space", b"q\"uo'te\\", b"latin-\xe9", "ünï".encode()])
@pytest.mark.parametrize("suffix", [b"", b" (deleted)"])
def test_odd_paths(crashes, name, suffix, tmp_path):
    crash = crashes("text_overflow")
    moved = bytes(tmp_path) + b"/" + name
    shutil.copy(crash.program, moved)
    core = Core.read(crash.core)
    core.rename_file(crash.program, moved + suffix)
    frames = all_frames(trace(core.write(tmp_path / "core"), status=0))[0]
    assert functions(frames) == TEXT_OVERFLOW
    assert frames[0]["module"] == (moved + suffix).decode(errors="backslashreplace")


def test_a_sysroot_with_an_absolute_link(crashes, tmp_path):
    crash = crashes("text_overflow")
    (tmp_path / "usr").mkdir()
    shutil.copy(crash.program, tmp_path / "usr" / "real")
    (tmp_path / "link").symlink_to("/usr/real")
    core = Core.read(crash.core)
    core.rename_file(crash.program, b"/link")
    report = trace("--sysroot", tmp_path, core.write(tmp_path / "core"), status=0)
    assert functions(all_frames(report)[0]) == TEXT_OVERFLOW


def test_a_progress_bar_on_a_terminal_when_reading_is_slow(crashes, tmp_path):
    core = Core.read(crashes("decoys").core)
    core.segments.append(Segment(0x1000_0000_0000, 1 << 44, hole=PAGE))
    data = bytearray(core.write(tmp_path / "core").read_bytes())
    struct.pack_into("<Q", data, 64 + 56 * len(core.segments) + 32, 1 << 44)  # It never ends.
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    command = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": theirs}
    with subprocess.Popen([SHSTK_BT, "-"], **command) as reader, open(ours, "rb", 0) as terminal:
        reader.stdin.write(data)
        while not (shown := terminal.read()):
            reader.stdin.write(bytes(1 << 20))
    os.close(theirs)
    assert shown.startswith(b"\rReading the core [")


def test_no_progress_bar_otherwise(crashes):
    with open(crashes("decoys").core, "rb") as core:
        assert run(SHSTK_BT, "-", stdin=core).stderr == ""
    assert "Reading" not in text(crashes("decoys").core)

"""Minidumps that are foreign, truncated, corrupt or past a limit."""

import gzip
import json
import os
import struct

import pytest

from support import minidumps
from support.minidump_writers import WITH_HANDLERS
from support.minidumps import Minidump
from support.tools import need, run
from support.traces import SHSTK_BT, addresses, refusal, text, trace

pytestmark = pytest.mark.kernel


@pytest.fixture
def sample(minidump):
    return Minidump.read(minidump("null"))


@pytest.mark.parametrize(
    ("number", "name"),
    [(2, "Windows"), (0x8101, "macOS"), (0x8102, "iOS"), (0x8206, "Fuchsia"), (9, "an unknown")],
)
def test_another_system_is_refused_by_name(sample, number, name, tmp_path):
    sample.patch(minidumps.SYSTEM, 20, "<I", number)
    assert f"it is a minidump from {name}" in refusal(sample.write(tmp_path / "dump"))


@pytest.mark.parametrize(
    ("number", "name"), [(0, "i386"), (5, "32-bit Arm"), (0x8006, "RISC-V"), (99, "an unknown")]
)
def test_another_processor_is_refused_by_name(sample, number, name, tmp_path):
    sample.patch(minidumps.SYSTEM, 0, "<H", number)
    assert f"it is a minidump of {name}" in refusal(sample.write(tmp_path / "dump"))


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("THREADS", "threads than the limit of 262144"),
        ("THREAD_NAMES", "threads than the limit of 262144"),
        ("MODULES", "modules than the limit of 16384"),
        ("MEMORY", "ranges of memory than the limit of 1048576"),
        ("MEMORY64", "ranges of memory than the limit of 1048576"),
    ],
)
def test_a_count_past_its_limit_is_refused(sample, kind, words, tmp_path):
    sample.set_stream(getattr(minidumps, kind), struct.pack("<QQ", 2**32 - 1, 0))
    assert words in refusal(sample.write(tmp_path / "dump"))


def test_too_many_streams_are_refused_before_more_is_read(tmp_path):
    reading, writing = os.pipe()
    os.write(writing, minidumps.HEADER.pack(b"MDMP", 0xA793, 4097, 32, 0, 0, 0) + bytes(4096))
    assert "streams than the limit of 4096" in refusal("-", stdin=reading, timeout=30)
    os.close(reading)
    os.close(writing)


def test_a_bomb_is_refused(sample, tmp_path):
    zeros = run(need("zstd"), "-c", input=bytes(16 << 20), text=False).stdout
    start = run(need("zstd"), "-c", input=bytes(sample.data), text=False).stdout
    (tmp_path / "bomb").write_bytes(start + zeros * 4096)
    assert "limit of 512 MiB" in refusal(tmp_path / "bomb")


def test_the_same_bytes_cannot_be_claimed_without_end(sample, tmp_path):
    ranges = [(number << 32, len(sample.data) - 32, 32) for number in range(1, 1000)]
    sample.set_items(minidumps.MEMORY, minidumps.RANGE, ranges)
    assert "claim the same bytes many times" in refusal(sample.write(tmp_path / "dump"))


@pytest.mark.parametrize("writer", WITH_HANDLERS)
def test_truncation_loses_frames_and_invents_none(minidump, writer, tmp_path):
    whole = minidump("null", writer)
    data, true, opened = whole.read_bytes().rstrip(b"\0"), addresses(trace(whole)), 0
    for size in (4, 31, 40, *range(200, len(data), len(data) // 30)):
        (tmp_path / "cut").write_bytes(data[:size])
        result = run(SHSTK_BT, "--json", tmp_path / "cut", status=None)
        assert result.returncode in (1, 2) and "truncated" in result.stdout + result.stderr
        assert "coredump" not in result.stderr
        if result.returncode == 1:
            report, opened = json.loads(result.stdout), opened + 1
            has_crash = report["signal"] and "in its crash handler" not in result.stdout
            # Without the exception, Crashpad's first thread is in the crash handler.
            for pcs, right in zip(addresses(report), true, strict=False):
                assert pcs == right[: len(pcs)] or (right is true[0] and not has_crash)
            assert all(thread["check"]["verdict"] == "unknown" for thread in report["threads"])
    assert opened


def test_truncated_compression_is_named(minidump, tmp_path):
    (tmp_path / "cut").write_bytes(gzip.compress(minidump("null").read_bytes())[:-12])
    assert "truncated" in run(SHSTK_BT, tmp_path / "cut", status=None).stderr


def test_a_thread_without_registers_has_no_frames(sample, tmp_path):
    threads = sample.items(minidumps.THREADS, minidumps.THREAD)
    threads[1][5] = 16
    sample.set_items(minidumps.THREADS, minidumps.THREAD, threads)
    path = sample.write(tmp_path / "dump")
    assert [bool(pcs) for pcs in addresses(trace(path))] == [True, False]
    assert "the minidump lacks this thread's registers" in text(path, status=1)


def test_a_part_of_the_maps_is_not_taken_for_all(sample, minidump, tmp_path):
    sample.set_stream(minidumps.MAPS, b"".join(sample.stream(minidumps.MAPS).splitlines(True)[:3]))
    assert addresses(trace(sample.write(tmp_path / "dump"))) == addresses(trace(minidump("null")))


def test_names_are_utf_16_and_stay_text(sample, tmp_path):
    first, second = (thread[0] for thread in sample.items(minidumps.THREADS, minidumps.THREAD))
    names = [(first, "é€😀\ud800\x1b[2J\u202e"), (second, "é" * 5000)]
    rows = [(tid, sample.append_string(name)) for tid, name in names]
    sample.set_items(minidumps.THREAD_NAMES, struct.Struct("<IQ"), rows)
    del sample.streams[minidumps.MAPS], sample.streams[minidumps.COMMAND]
    sample.change_module("/reading", name="/\x1b]0;%n$(touch ran)\n")
    path = sample.write(tmp_path / "dump")
    found = [thread["name"] for thread in trace(path)["threads"]]
    assert found == ["é€😀\ufffd\x1b[2J\u202e", "é" * 31]
    result = run(SHSTK_BT, path, status=1, cwd=tmp_path)
    assert not {"\x1b", "\u202e"} & set(result.stdout + result.stderr)
    assert "%n$(touch ran)" in result.stdout and not (tmp_path / "ran").exists()


def test_paths_are_opened_as_a_cores_are(sample, minidump, tmp_path):
    del sample.streams[minidumps.MAPS]
    os.mkfifo(tmp_path / "fifo")
    sample.change_module("/reading", name=str(tmp_path / "fifo"))
    report = trace(sample.write(tmp_path / "dump"), timeout=30)
    assert any("fifo" in warning for warning in report["warnings"])
    # No path leads out of a sysroot.
    (tmp_path / "root").mkdir()
    sample.change_module("fifo", name=f"/../../../../../../..{minidump('null').parent}/reading")
    path = sample.write(tmp_path / "dump")
    assert trace(path)["threads"][0]["frames"][0]["function"] == "crash"
    assert not trace("--sysroot", tmp_path / "root", path)["threads"][0]["frames"][0]["function"]

"""--repair on minidumps, judged by an unchanged minidump_stackwalk."""

import gzip

import pytest

from support import breakpad, minidumps
from support.compilers import SHSTK_CC
from support.minidump_writers import WRITERS, build, write
from support.minidumps import Minidump
from support.tools import libraries_of
from support.traces import refusal, text, trace

pytestmark = pytest.mark.kernel
SMASH = ["crash", "parse", "handle", "serve", "main"]


@pytest.fixture(scope="module")
def symbols(tmp_path_factory):
    """Gives a folder of dump_syms's files for a dump's program."""
    store, done = tmp_path_factory.mktemp("symbols"), set()

    def get(dump):
        program = dump.parent / "reading"
        wanted = [path for path in libraries_of(program) if path.name.startswith("libc.")]
        for path in {program, dump.parent / "libreading.so", *wanted} - done:
            breakpad.store_symbols(path, store)
            done.add(path)
        return store

    return get


def walked(dump, store):
    return [function for _, function in breakpad.stackwalk(dump, store)]


# minidump_stackwalk refuses the registers in LLDB's dumps, repaired or not.
@pytest.mark.essential
@pytest.mark.parametrize("writer", WRITERS[:2])
def test_stackwalk_shows_the_true_chain(minidump, symbols, writer, tmp_path):
    dump, copy = minidump("smash", writer), tmp_path / "copy"
    before = dump.read_bytes()
    assert walked(dump, symbols(dump))[:5] != SMASH
    frames = trace("--repair", copy, dump, status=0)["threads"][0]["frames"]
    assert dump.read_bytes() == before
    names = walked(copy, symbols(dump))
    assert names[:5] == SMASH and len(names) == len(frames)


@pytest.mark.parametrize("flags", ["-O0", "-O2"])
def test_a_return_that_the_software_stack_refused(symbols, flags, tmp_path):
    program = build(tmp_path, "breakpad", flags, launcher=SHSTK_CC)
    dump, copy = write(program, "breakpad", "return"), tmp_path / "copy"
    thread = trace("--repair", copy, dump, status=0)["threads"][0]
    assert thread["complete"] and thread["refused_return"]
    assert walked(copy, symbols(dump))[:4] == SMASH[1:]


@pytest.mark.only("x86_64", "on Arm the walker follows frame pointers, and scans nothing")
@pytest.mark.parametrize("writer", WRITERS[:2])
def test_with_no_symbols_its_scan_finds_only_true_frames(minidump, writer, tmp_path):
    dump, copy = minidump("smash", writer), tmp_path / "copy"
    frames = trace("--repair", copy, dump, status=0)["threads"][0]["frames"]
    rows = breakpad.call(breakpad.tool("minidump_stackwalk"), "-m", copy).splitlines()
    offsets = [int(row.split("|")[-1], 16) for row in rows if row.startswith("0|")]
    true = [int(frame["offset"], 16) for frame in frames]
    assert len(offsets) == len(true)
    assert all(0 <= right - shown <= 1 for shown, right in zip(offsets, true, strict=True))


@pytest.mark.parametrize("writer", WRITERS)
def test_every_stream_is_kept_and_the_copy_says_what_it_is(minidump, writer, tmp_path):
    dump, copy, packed = minidump("smash", writer), tmp_path / "copy", tmp_path / "packed"
    packed.write_bytes(gzip.compress(dump.read_bytes(), 1))
    words = text("--repair", copy, packed)
    old, new = Minidump.read(dump), Minidump.read(copy)
    assert all(new.stream(kind) == old.stream(kind) for kind in old.streams)
    assert "return address at" in words and words.endswith(new.stream(minidumps.REPAIRS).decode())
    report = trace(copy)
    assert [frame["function"] for frame in report["threads"][0]["frames"][:5]] == SMASH
    assert report["threads"][0]["check"]["verdict"] != "damaged"
    assert any("repaired copy" in warning for warning in report["warnings"])


def test_it_says_where_the_chain_is_still_broken(minidump, symbols, tmp_path):
    dump, copy = minidump("deep-smash"), tmp_path / "copy"
    report = trace("--repair", copy, dump, status=1)
    assert any("cannot be repaired beyond frame" in warning for warning in report["warnings"])
    assert walked(copy, symbols(dump))[:10] == [*SMASH[:4], *["descend"] * 6]


def test_the_input_is_never_the_output(minidump, tmp_path):
    dump = tmp_path / "dump"
    dump.write_bytes(minidump("smash").read_bytes())
    refusal("--repair", dump, dump)
    assert dump.read_bytes() == minidump("smash").read_bytes()


def test_nothing_to_go_by(minidump, tmp_path):
    assert "nothing to repair it from" in refusal("--repair", tmp_path / "copy", minidump("null"))
    assert not (tmp_path / "copy").exists()

"""Runs each libFuzzer target under ASan and UBSan, on seeds and on every input that once failed.

By default the run is short and repeatable. FUZZ_SECONDS=600 makes it a search; an input that fails
is saved in tests/fuzz/found/, and from then on is a test.
"""

import gzip
import lzma
import os
import random
import shutil
import struct

import pytest

from support import minidump_writers, minidumps
from support.cores import NT_FILE, Core, Note, Segment, apport_report, thread_notes
from support.crashes import compile_scenarios
from support.tools import BUILD, READER_LIBRARIES, ROOT, need, run

pytestmark = pytest.mark.native

FOLDER = ROOT / "tests" / "fuzz"
FLAGS = ["-O1", "-g", "-fno-sanitize-recover=all"]
SHORT_RUN = 1000


@pytest.fixture(scope="module")
def readers():
    library = BUILD / "fuzz" / "obj" / "readers.a"
    flags = " ".join([*FLAGS, "-fsanitize=fuzzer-no-link,address,undefined"])
    settings = [f"BUILD={BUILD / 'fuzz'}", f"CC={need('clang')}", f"CFLAGS={flags}", "WITH_BFD=0"]
    run("make", "-s", *settings, library, cwd=ROOT, timeout=900, env={"PATH": os.environ["PATH"]})
    return library


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_scenarios("gcc-frames", tmp_path_factory.mktemp("fuzz") / "program")


def small_core():
    shadow = bytearray(struct.pack("<4Q", 0x401234, 0x7000_0010 | 1 << 63, 0x401345, 0x401456))
    files = struct.pack("<5Q", 1, 4096, 0x400000, 0x402000, 0) + b"/program\0"
    notes = [*thread_notes(7, 0x401100, 0x8000_0000, 0x7000_0000), Note("CORE", NT_FILE, files)]
    return Core(
        notes, [Segment(0x7000_0000, 32, data=shadow), Segment(0x8000_0000, 32, data=shadow)]
    )


def minidump_seeds(scratch):
    """Real dumps, whose files are in the sysroot `scratch`/root."""
    for writer in ("breakpad", "crashpad"):
        program = minidump_writers.build(scratch / writer, writer)
        shutil.copytree(program.parent, scratch / "root" / program.parent.relative_to("/"))
        for case in ("smash", "library"):
            path = minidump_writers.write(program, writer, case)
            yield path.read_bytes()
    yield gzip.compress(path.read_bytes())
    dump = minidumps.Minidump.read(path)
    dump.set_stream(minidumps.MEMORY64, struct.pack("<4Q", 1, 32, 0x1000, 64))
    yield dump.write(path).read_bytes()


def seeds(target, scratch):
    if target == "minidump":
        return list(minidump_seeds(scratch))
    if target == "log":
        return [(ROOT / "tests" / "symbolize" / "format-1.log").read_bytes()]
    if target == "notes":
        return [b"".join(note.pack() for note in small_core().notes)]
    if target == "stream":
        last = small_core().write(scratch / "last", notes_last=True, note_segments=2).read_bytes()
        plain = small_core().write(scratch / "first").read_bytes()
        packed = [run(need(name), "-c", input=plain, text=False).stdout for name in ("zstd", "lz4")]
        return [
            plain,
            last,
            gzip.compress(last),
            lzma.compress(plain, preset=0),
            apport_report(plain),
            *packed,
        ]
    return [random.Random(size).randbytes(size) for size in range(8, 400, 8)]


@pytest.mark.parametrize(
    "target",
    [
        *("notes", "stream", "shadow", "registry", "record", "check", "log"),
        pytest.param("minidump", marks=pytest.mark.native),
    ],
)
def test_fuzzer(target, readers, program, tmp_path):
    others = [FOLDER / "fake_process.c"]
    if target == "log":
        others = [path for path in (ROOT / "symbolize" / "cli").glob("*.c") if path.stem != "main"]
        others += [ROOT / "common" / "complain.c", ROOT / "common" / "program.c", "-ljansson"]
    fuzzer = tmp_path / "fuzzer"
    run(
        *("clang", *FLAGS, "-fsanitize=fuzzer,address,undefined", "-D_GNU_SOURCE", f"-I{ROOT}"),
        *('-DSHSTK_VERSION=""', FOLDER / f"fuzz_{target}.c", *others, readers, *READER_LIBRARIES),
        *("-o", fuzzer),
    )
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(seeds(target, tmp_path)):
        (corpus / str(number)).write_bytes(seed)
    for path in FOLDER.glob(f"found/{target}-*"):
        shutil.copy(path, corpus)

    seconds = int(os.environ.get("FUZZ_SECONDS", 0))
    length = [f"-max_total_time={seconds}"] if seconds else ["-seed=1", f"-runs={SHORT_RUN}"]
    keep = FOLDER / "found" if seconds else tmp_path
    keep.mkdir(exist_ok=True)
    result = run(
        *(fuzzer, *length, "-timeout=20", "-report_slow_units=20", "-verbosity=0"),
        *("-print_final_stats=1", f"-artifact_prefix={keep}/{target}-", corpus),
        env={
            **os.environ,
            "SHSTK_FUZZ_PROGRAM": str(program),
            "SHSTK_FUZZ_ROOT": f"{tmp_path}/root",
        },
        timeout=seconds + 300,
        errors="replace",
    )
    executed = int(result.stderr.partition("number_of_executed_units:")[2].split()[0])
    print(f"{target}: {executed} inputs")
    assert executed >= SHORT_RUN

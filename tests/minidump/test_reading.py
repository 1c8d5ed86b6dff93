"""Minidumps from Breakpad, Crashpad and LLDB, read with no shadow stack in them."""

import gzip
import json
import lzma
import shutil
import struct
import sys

import pytest

from support import breakpad, minidumps
from support.minidump_writers import WITH_HANDLERS, WRITERS, build, write
from support.minidumps import Minidump
from support.recovery import Case, shstk_bt, try_cases
from support.recovery_stops import stops_of
from support.tools import READERS, ROOT, compile_program, host_tool, run
from support.traces import addresses, functions, text, trace

pytestmark = pytest.mark.kernel
NULL = ["crash", "library_entry", "main"]
SMASH = ["crash", "parse", "handle", "serve", "main"]


def own(thread):
    return functions(f for f in thread["frames"] if "reading" in (f["module"] or "").split("/")[-1])


def chain(dump, *options):
    return [name for name in own(trace(*options, dump)["threads"][0]) if name != "_start"]


def has_gap(thread):
    return any(frame["gap_before"] for frame in thread["frames"])


@pytest.mark.essential
@pytest.mark.parametrize("writer", WRITERS)
def test_every_thread_is_traced(minidump, writer):
    report = trace(minidump("null", writer))
    crashed, waiter = report["threads"]
    assert own(crashed) == [*NULL, "_start"]
    assert own(waiter) == ["wait_for_ever"]
    assert crashed["crashed"] and not waiter["crashed"]
    assert crashed["tid"] == report["pid"]
    assert not crashed["complete"] and crashed["check"]["verdict"] == "unknown"
    assert not report["warnings"]
    words = text(minidump("null", writer), status=1)
    assert "the minidump has no shadow stack for this thread" in words
    assert "shstk_crash_record" in words and "coredump_filter" not in words
    assert "crashed with SIGSEGV" in words
    # LLDB records neither the signal's code nor its address, so neither is made up.
    assert ("tried to write to 0x0" in words) == (writer != "lldb")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_smash_is_found_and_its_callers_recovered(minidump, writer):
    report = trace(minidump("smash", writer))
    thread = report["threads"][0]
    assert own(thread) == [*SMASH, "_start"] and not has_gap(thread)
    assert thread["check"]["verdict"] == "damaged"


@pytest.mark.only("x86_64", "with GCC for Arm, the buffer lies above its function's slot")
@pytest.mark.parametrize("writer", WRITERS)
def test_the_suspect_is_named(minidump, writer):
    assert "Suspect: name (char[32]" in text(minidump("smash", writer), status=1)


@pytest.mark.parametrize("writer", WITH_HANDLERS)
def test_the_crashed_thread_comes_first(minidump, writer):
    report = trace(minidump("thread", writer))
    assert own(report["threads"][0]) == [*SMASH[:-1], "work"]
    assert report["threads"][0]["check"]["verdict"] == "damaged"
    assert [thread["crashed"] for thread in report["threads"]] == [True, False, False]


@pytest.mark.native
def test_crashpad_names_its_threads(minidump):
    names = [thread["name"] for thread in trace(minidump("null", "crashpad"))["threads"]]
    assert names == ["reading", "wäiter"]


@pytest.mark.parametrize("writer", WRITERS)
def test_calls_through_the_plt_are_resolved_from_the_files(minidump, writer):
    thread = trace(minidump("library", writer))["threads"][0]
    assert own(thread)[:4] == ["crash", "library_parse", "library_smash", "main"]
    assert thread["frames"][2]["source"] == "deduced"


@pytest.mark.parametrize("flags", ["-fno-plt", "-Wl,--hash-style=sysv", "-no-pie"])
def test_other_ways_of_linking_are_resolved_too(minidump, flags):
    dump = minidump("library", "breakpad", flags)
    assert chain(dump) == ["crash", "library_parse", "library_smash", "main"]


def test_an_interposed_function_is_the_one_that_was_called(minidump, tmp_path):
    program = minidump("null").parent / "reading"
    for name in ("reading", "libreading.so"):
        shutil.copy(program.parent / name, tmp_path)
    first = tmp_path / "libreading-first.so"
    compile_program("minidump/reading_library.c", first, "-O1", "-shared", "-fPIC")
    path = write(tmp_path / "reading", "breakpad", "library", LD_PRELOAD=str(first))
    frames = trace(path)["threads"][0]["frames"]
    assert [frame["module"] for frame in frames[1:3]] == [str(first)] * 2
    # Without the loader's list, either library may be the one, so the lost frame is not deduced.
    dump = Minidump.read(path)
    del dump.streams[minidumps.LINK_MAP]
    thread = trace(dump.write(tmp_path / "unordered"))["threads"][0]
    assert own(thread)[:2] == ["crash", "library_parse"] and has_gap(thread)
    assert "library_smash" not in own(thread)


def test_a_stack_that_is_cut_says_so(minidump):
    thread = trace(minidump("deep"))["threads"][0]
    assert set(own(thread)[1:]) == {"descend"} and 25 < len(thread["frames"]) < 35
    assert not thread["complete"] and thread["check"]["verdict"] == "unknown"
    assert "part of the stack is not in the minidump" in text(minidump("deep"), status=1)


def test_recovery_goes_as_far_as_a_cut_stack(minidump):
    thread = trace(minidump("deep-smash"))["threads"][0]
    assert own(thread)[:4] == SMASH[:4] and set(own(thread)[4:]) == {"descend"}
    assert thread["check"]["verdict"] == "damaged"


def test_stale_frames_that_run_past_the_cut_are_not_shown(minidump):
    assert chain(minidump("stale")) == ["crash", "parse"]


@pytest.mark.parametrize("writer", WITH_HANDLERS)
def test_a_failed_canary_is_damage_without_its_original(minidump, writer):
    thread = trace(minidump("canary", writer, "-fstack-protector-strong"))["threads"][0]
    assert own(thread) == ["spoil_canary", "main", "_start"]
    assert thread["check"]["verdict"] == "damaged"


@pytest.mark.parametrize("writer", WITH_HANDLERS)
def test_a_return_to_generated_code_is_no_damage(minidump, writer):
    thread = trace(minidump("generated", writer))["threads"][0]
    assert thread["check"]["verdict"] == "unknown"
    assert set(own(thread)) <= {"crash", "run_generated", "main", "_start"}


def test_a_dump_that_was_asked_for_is_no_crash(minidump):
    report = trace(minidump("request"))
    assert not any(thread["crashed"] for thread in report["threads"])
    assert "main" in own(report["threads"][0])


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress])
def test_compressed_and_piped(minidump, pack, tmp_path):
    dump, packed = minidump("smash"), tmp_path / "packed"
    packed.write_bytes(pack(dump.read_bytes()))
    expected = addresses(trace(dump))
    assert addresses(trace(packed)) == expected
    piped = run(
        READERS / "shstk-bt", "--json", "-", input=packed.read_bytes(), text=False, status=1
    )
    assert addresses(json.loads(piped.stdout)) == expected


@pytest.mark.parametrize(
    "kinds",
    [
        "MAPS",
        "AUXV",
        "COMMAND",
        "LINK_MAP",
        "MEMORY",
        "STATUS",
        "MAPS AUXV COMMAND LINK_MAP MEMORY",
    ],
)
def test_any_of_the_linux_streams_may_be_missing(minidump, kinds, tmp_path):
    dump = Minidump.read(minidump("library"))
    for kind in kinds.split():
        del dump.streams[getattr(minidumps, kind)]
    report, whole = trace(dump.write(tmp_path / "dump")), trace(minidump("library"))
    assert addresses(report) == addresses(whole)
    # A guest's vDSO is not this machine's.
    allowed = {warning for warning in whole["warnings"] if "vdso" in warning.lower()}
    assert set(report["warnings"]) <= allowed


@pytest.mark.native
def test_lldbs_short_modules_are_extended_without_maps(minidump, tmp_path):
    dump = Minidump.read(minidump("smash", "lldb"))
    del dump.streams[minidumps.MAPS]
    assert chain(dump.write(tmp_path / "dump")) == SMASH


def test_memory_may_be_in_the_64_bit_list(minidump, tmp_path):
    dump = Minidump.read(minidump("smash"))
    ranges = dump.items(minidumps.MEMORY, minidumps.RANGE)
    _, start = dump.append(b"".join(dump.data[at : at + size] for _, size, at in ranges))
    rows = b"".join(struct.pack("<QQ", address, size) for address, size, _ in ranges)
    dump.set_stream(minidumps.MEMORY64, struct.pack("<QQ", len(ranges), start) + rows)
    del dump.streams[minidumps.MEMORY]
    threads = dump.items(minidumps.THREADS, minidumps.THREAD)
    dump.set_items(minidumps.THREADS, minidumps.THREAD, [[*t[:3], 0, 0, *t[5:]] for t in threads])
    assert addresses(trace(dump.write(tmp_path / "dump"))) == addresses(trace(minidump("smash")))


@pytest.mark.only("aarch64", "x86-64 has one layout")
def test_microsofts_layout_of_arm_registers(minidump, tmp_path):
    dump = Minidump.read(minidump("smash"))
    assert dump.stream(minidumps.SYSTEM)[:2] == struct.pack("<H", 0x8003)
    dump.patch(minidumps.SYSTEM, 0, "<H", 12)
    for *_, context in dump.items(minidumps.THREADS, minidumps.THREAD):
        struct.pack_into("<II", dump.data, context, 0x400007, 0x60000000)
    assert chain(dump.write(tmp_path / "dump")) == SMASH


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_file_of_another_build_is_not_used(writer, build_id, tmp_path):
    flag = f"-Wl,--build-id={build_id}"
    dump = write(build(tmp_path, writer, flag), writer, "null")
    report = trace(dump)
    assert chain(dump) == NULL
    assert any("no build ID" in warning for warning in report["warnings"]) == (build_id == "none")
    build(tmp_path, writer, flag, "-O0", "-fsanitize=undefined")
    report = trace(dump)
    assert functions(report["threads"][0]["frames"]) == [None]
    assert any("of another build" in warning for warning in report["warnings"])


@pytest.mark.parametrize("writer", WITH_HANDLERS)
@pytest.mark.parametrize("as_guid", [False, True])
def test_files_are_found_by_build_id(writer, as_guid, tmp_path):
    dump = write(build(tmp_path / "old", writer), writer, "null")
    offset = trace(dump)["threads"][0]["frames"][0]["offset"]
    changed = Minidump.read(dump)
    for name in ("/reading", "libreading") if as_guid else ():
        changed.change_module(name, identity=lambda old: b"RSDS" + old[4:20] + bytes(5))
    dump = changed.write(tmp_path / "dump")
    store = (tmp_path / "old").rename(tmp_path / "store")
    (store / "reading").rename(store / "renamed")
    report = trace(dump)
    assert report["threads"][0]["frames"][0]["offset"] == offset
    assert [warning for warning in report["warnings"] if "libreading" in warning] == []
    assert any("supply the file with build ID" in warning for warning in report["warnings"])
    assert chain(dump, "--debug-dir", store) == NULL


def test_groups_mix_writers(minidump, tmp_path):
    for number, case in enumerate(["smash", "null", "smash"]):
        (tmp_path / f"{number}.dmp").write_bytes(gzip.compress(minidump(case).read_bytes()))
    groups = json.loads(text("--group", "--json", tmp_path))["groups"]
    assert [len(group["cores"]) for group in groups] == [2, 1]


def test_python_opens_one(minidump):
    script = """
import shstk, sys
with shstk.open_core(sys.argv[1]) as snapshot:
    print(*(frame.function for frame in snapshot.threads[0].frames[:5]))
"""
    paths = {"PYTHONPATH": str(ROOT / "coredump/python"), "LD_LIBRARY_PATH": str(READERS)}
    result = run(host_tool(sys.executable), "-c", script, minidump("smash"), env=paths)
    assert result.stdout.split() == SMASH


@pytest.mark.native
@pytest.mark.parametrize("stack_bytes", [4 << 10, 32 << 10])
def test_real_programs_get_no_false_frame(stack_bytes):
    def read(core, stop):
        return shstk_bt(minidumps.from_core(core, core.with_suffix(".dmp"), stack_bytes), stop)

    results = []
    for stop in (*stops_of("lua5.4", 4), *stops_of("bash", 4)):
        results += try_cases([Case.intact(stop), *(Case.random(stop, n) for n in range(3))], read)
    assert not any(result.score.false_frame or result.score.unmarked_gap for result in results)
    assert all(result.verdict == "unknown" for result in results if result.case.mode == "intact")
    assert sum(result.score.survivors for result in results) > stack_bytes // 1600


@pytest.mark.only("x86_64", "with GCC for Arm, an overflow spares its own slot")
def test_the_writer_is_named_though_it_is_an_ifunc(tmp_path):
    source = tmp_path / "copy.c"
    source.write_text("""#include <string.h>
        __attribute__((noipa)) int copy(const char *from) { char to[16]; return *strcpy(to, from); }
        int main(int count, char **words) { return copy(words[1]) + count; }""")
    program = breakpad.build(source, tmp_path / "copy", "-O2", "-fno-stack-protector")
    assert "Written by: strcpy" in text(write(program, "breakpad", "A" * 40), status=1)


def test_a_sanitized_stack_is_named_and_is_no_damage(minidump, tmp_path):
    """The stacks are changed here, as Breakpad's option does it: what is no pointer is replaced."""
    original = minidump("null", "breakpad", "-fstack-protector-all")
    dump = Minidump.read(original)
    for *_, size, start, _, _ in dump.items(minidumps.THREADS, minidumps.THREAD):
        for at in range(start, start + size, 8):
            if not any(dump.data[at : at + 8]) or any(dump.data[at + 6 : at + 8]):
                struct.pack_into("<Q", dump.data, at, 0x0DEFACED0DEFACED)
    report = trace(dump.write(tmp_path / "dump"))
    assert own(report["threads"][0])[:3] == NULL
    assert all(thread["check"]["verdict"] == "unknown" for thread in report["threads"])
    assert any("sanitized" in warning for warning in report["warnings"])

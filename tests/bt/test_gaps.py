"""Walks that break off, with a software stack and without: what is found, and what is blamed."""

import functools
import shutil

import pytest

from support.cores import Core
from support.runtime import compile_soft
from support.symbols import build_id
from support.tools import ARCH, compile_program, need, run, system_libraries
from support.traces import text, trace

KINDS = {"plain": compile_program, "instrumented": compile_soft}
UNHARDENED = ["-fno-stack-protector", "-U_FORTIFY_SOURCE"]
both_kinds = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(scope="module")
def gaps(tmp_path_factory):
    @functools.cache
    def build(kind, *flags, library_kind="plain"):
        folder = tmp_path_factory.mktemp("gaps")
        flags = ["-O2", *UNHARDENED, *flags]
        library = folder / "libgaps.so"
        KINDS[library_kind]("bt/gaps_library.c", library, *flags, "-fPIC", "-shared")
        shutil.copy(library, folder / "plugin.so")
        return KINDS[kind]("bt/gaps.c", folder / "gaps", *flags, library, "-pthread")

    return build


def chain(thread):
    """The functions of the program and its library, with ... for a gap."""
    words = []
    for frame in thread["frames"]:
        words += ["..."] * frame["gap_before"]
        words += [frame["function"]] * ("/gaps" in (frame["file"] or "") and not frame["inlined"])
    return " ".join(words + ["..."] * thread["gap_after"])


def crashed_thread(core, *options):
    return trace("--check", *options, core)["threads"][0]


def without_file(path, library, folder):
    """A copy of a core that asks for another build of the library."""
    core, identity = Core.read(path), bytes.fromhex(build_id(library))
    for segment in core.segments:
        segment.data[:4096] = segment.data[:4096].replace(identity, identity[::-1])
    return core.write(folder / "core")


@pytest.mark.parametrize("length", [100, 130, 600])
def test_recorded_callers_outlast_an_overflow_in_a_library(gaps, dump, length):
    thread = crashed_thread(dump(gaps("instrumented"), "library", length))
    assert "copy_tag library_parse handle serve main" in chain(thread)
    assert not [frame for frame in thread["candidates"] if frame["source"] == "shadow"]
    assert thread["check"]["suspect"]["variable"] == "tag"


def test_an_instrumented_library_costs_its_plain_host_nothing(gaps, dump):
    plain, mixed = (
        crashed_thread(dump(gaps("plain", library_kind=kind), "overflow", 64)) for kind in KINDS
    )
    assert chain(mixed) == chain(plain) == "overflow handle serve main"
    assert mixed["check"]["suspect"]["variable"] == "line"


def test_the_caller_of_code_whose_own_slot_is_hit(gaps, dump):
    thread = crashed_thread(dump(gaps("instrumented"), "own_slot"))
    assert chain(thread).endswith("handle serve main")
    assert thread["check"]["verdict"] == "damaged"


def test_the_newest_entry_names_the_caller_of_a_missing_library(gaps, dump, tmp_path):
    program = gaps("instrumented")
    core = without_file(dump(program, "library", 130), program.with_name("libgaps.so"), tmp_path)
    thread = crashed_thread(core)
    assert chain(thread) == "... handle serve main"
    owner = thread["frames"][1]
    assert (owner["source"], owner["line"], bool(owner["other_pcs"])) == ("deduced", None, True)


@pytest.mark.parametrize("length", [40, 64, 200])
def test_a_failed_canary_without_the_c_library(gaps, dump, tmp_path, length):
    program = gaps("instrumented", "-fstack-protector-strong")
    core = without_file(dump(program, "canary", length), system_libraries() / "libc.so.6", tmp_path)
    report = trace("--check", core)
    thread = report["threads"][0]
    assert "libc.so.6" in report["warnings"][0]
    assert chain(thread) == "... overflow handle serve main ..."
    assert (thread["complete"], thread["incomplete_code"]) == (False, "frame-lost")
    assert "Partial trace: it has a gap" in text(core, status=1)


@both_kinds
@pytest.mark.parametrize("value", [0, 7, 0x7FFD12345678, 0x4141414141414141])
def test_a_stray_write_to_a_return_address(gaps, dump, kind, value):
    thread = crashed_thread(dump(gaps(kind), "stray_slot", value))
    assert chain(thread).startswith("write_astray keep_slot")
    assert chain(thread).endswith("library_call handle serve main")
    assert (thread["check"]["verdict"], thread["check"]["suspect"]) == ("damaged", None)


@both_kinds
@pytest.mark.parametrize("value", [0, 0x4141414141414141])
def test_a_stray_write_to_a_saved_frame_pointer(gaps, dump, kind, value):
    thread = crashed_thread(dump(gaps(kind), "stray_pointer", value))
    assert chain(thread) == "write_astray keep_pointer allocate handle serve main"


def test_a_sound_frame_pointer_is_kept(gaps, dump):
    """An outer call of the same function would place the frame too, and hide the damage."""
    thread = crashed_thread(dump(gaps("plain"), "stray_in_recursion", 7))
    assert [slot["frame"] for slot in thread["check"]["damage"]][:1] == [1]
    assert chain(thread).endswith("handle serve main")


@both_kinds
@pytest.mark.parametrize("library_kind", KINDS)
def test_a_return_into_an_unloaded_library(gaps, dump, kind, library_kind):
    program = gaps(kind, library_kind=library_kind)
    report = trace("--check", dump(program, "unload", program.with_name("plugin.so")))
    thread = report["threads"][0]
    # On Arm, recovery alone is not always sure enough that this caller is live.
    may_lack = ARCH == "aarch64" and kind == "plain" and thread["frames"][1]["gap_before"]
    assert "wait_in_library" in chain(thread) or may_lack
    assert thread["check"]["verdict"] != "damaged"
    assert report["signature"].startswith("bad-")


@both_kinds
@pytest.mark.parametrize("filler", [0, ord("H")])
def test_an_overflow_of_the_heap_through_a_stack(gaps, dump, kind, filler):
    core = dump(gaps(kind), "heap", filler)
    check = crashed_thread(core)["check"]
    assert (check["verdict"], check["suspect"], check["copied_from"]) == ("damaged", None, None)
    if filler:
        assert check["began_outside"]["kind"] == "heap"
        assert "began outside this thread's stack, in the heap" in text(core, status=None)


@both_kinds
def test_a_local_is_still_blamed_on_such_a_stack(gaps, dump, kind):
    check = crashed_thread(dump(gaps(kind), "on_heap", 56))["check"]
    assert (check["suspect"]["variable"], check["began_outside"]) == ("line", None)


@both_kinds
def test_a_part_of_a_name_decides_nothing(gaps, dump, kind):
    check = crashed_thread(dump(gaps(kind), "telling_name"))["check"]
    assert (check["verdict"], check["suspect"]["variable"]) == ("damaged", "option")
    signature = trace(dump(gaps(kind), "protector_name"))["signature"]
    assert signature.endswith(" in log__stack_chk_fail_count < handle < serve")
    assert not signature.startswith("stack-smash")


def test_overwritten_arguments_are_not_shown(gaps, dump):
    program = gaps("plain")
    assert trace(dump(program, "overflow", 64))["command"] == f"{program} overflow 64"[:79]
    assert trace(dump(program, "arguments"))["command"] == str(program)[:80]


@pytest.mark.parametrize("flags", ["-static", "-static -mcmodel=large -fno-pie"])
def test_a_stripped_static_program(dump, tmp_path, flags):
    if "large" in flags and ARCH != "x86_64":
        flags = "-static -fomit-frame-pointer"
    sources = [
        "bt/gaps.c",
        tmp_path / "gaps",
        compile_program("bt/gaps_library.c", tmp_path / "library.o", "-O2", "-c", *UNHARDENED),
    ]
    program = compile_program(*sources, "-O2", *UNHARDENED, *flags.split())
    run(need("strip"), program, "-o", tmp_path / "stripped")
    for length in (64, 100, 130):
        core = dump(program, "library", length)
        named, stripped = (
            crashed_thread(core, "-e", tmp_path / name) for name in ("gaps", "stripped")
        )
        assert not any(frame["function"] for frame in stripped["frames"])
        assert [frame["pc"] for frame in stripped["frames"]] == [
            frame["pc"] for frame in named["frames"] if not frame["inlined"]
        ]
        assert stripped["frames"][-1]["source"] == "scan"


def test_the_crash_report_shows_where_frames_are_missing(gaps, plain_machine):
    program = gaps("instrumented")
    script = "SHSTK_REPORT=1 SHSTK_SYMBOLIZER= ./gaps {} 2>&1"
    broken, whole = (
        plain_machine.run(script.format(arguments), cwd=program.parent).stdout
        for arguments in ("library 100", "library 8")
    )
    assert "... frames may be missing here\n{{{bt:1:" in broken
    assert "{{{bt:3:" in whole
    assert "may be missing" not in whole

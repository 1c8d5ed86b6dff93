"""Finding the program that a trace names, and refusing any other."""

import os
import random
import shutil

import pytest

from support.symbols import (
    SYMBOLIZE,
    ask,
    build,
    build_id,
    by_build_id,
    chain,
    core_functions,
    dump_core,
    element,
    filter_chain,
    inlined_chain,
    module_table,
    section_span,
    split_off_debug_file,
    symbol_address,
    trace_log,
)
from support.tools import compile_program, need, run

NO_NAMES = [(None, None)]


@pytest.fixture
def program(tmp_path):
    return build("calls.c", tmp_path / "root" / "opt" / "calls")


def test_links_resolve_inside_the_sysroot(program, tmp_path):
    root = tmp_path / "root"
    (root / "usr").mkdir()
    (root / "usr" / "bin").symlink_to("/opt")
    (root / "opt" / "up").symlink_to("../../../../../../../../usr/bin/calls")
    for name in ["/opt/calls", "/usr/bin/calls", "/usr/bin/up", "/../opt/./calls"]:
        assert filter_chain(trace_log(program, name), "--sysroot", root) == (inlined_chain(), "")


def test_no_link_leads_out_of_the_sysroot(program, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty" / "out").symlink_to(program.path)
    (tmp_path / "empty" / "loop").symlink_to("/loop")
    for name in ["/out", "/loop", "/../root/opt/calls", program.path]:
        found, warning = filter_chain(trace_log(program, name), "--sysroot", tmp_path / "empty")
        assert found == NO_NAMES
        assert build_id(program.path) in warning


@pytest.mark.parametrize("link", [False, True])
def test_debug_file_inside_the_sysroot(program, link, tmp_path):
    root = tmp_path / "root"
    split_off_debug_file(program.path, root / "store" / "x.dbg", link=link)
    place = root / "opt" / "x.dbg" if link else by_build_id(root / "usr/lib/debug", program.path)
    place.symlink_to("/store/x.dbg")
    assert filter_chain(trace_log(program, "/opt/calls"), "--sysroot", root) == (
        inlined_chain(),
        "",
    )
    assert chain("/opt/calls", program.call("inlined"), "--sysroot", root) == inlined_chain()


def test_root_of_a_process_as_the_sysroot(program):
    assert filter_chain(trace_log(program), "--sysroot", "/proc/self/root") == (inlined_chain(), "")


@pytest.mark.parametrize("name", ["a b", "a'\"b", "a:elf:b", "caf\udce9", "a (deleted)", "%s%n"])
def test_odd_paths(program, name):
    program.path = program.path.rename(program.path.with_name(name))
    assert filter_chain(trace_log(program)) == (inlined_chain(), "")


def test_deleted_file_counts_only_by_its_build_id(program):
    log = trace_log(program, f"{program.path} (deleted)")
    assert filter_chain(log) == (inlined_chain(), "")
    found, warning = filter_chain(log.replace(build_id(program.path), ""))
    assert found == NO_NAMES
    assert "build ID is unknown" in warning


@pytest.mark.parametrize("suffix", ["", ".debug"])
def test_program_found_by_build_id(program, suffix, tmp_path):
    log = trace_log(program)
    place = by_build_id(tmp_path / "debug", program.path, suffix)
    if suffix:
        split_off_debug_file(program.path, place)
    else:
        shutil.copy(program.path, place)
    build("calls.c", program.path, "-O1")
    assert filter_chain(log, "--debug-dir", tmp_path / "debug") == (inlined_chain(), "")


SPOILERS = {
    "is missing": lambda path, _: None,
    "is of another build (": lambda path, _: build("calls.c", path, "-O1"),
    "it has no build ID": lambda path, _: build("calls.c", path, "-Wl,--build-id=none"),
    "is not a regular file": lambda path, _: os.mkfifo(path),
    "is a directory": lambda path, _: path.mkdir(),
    "is empty": lambda path, _: path.touch(),
    "is not an ELF file": lambda path, _: path.write_text("#!/bin/sh\n"),
    "is truncated": lambda path, contents: path.write_bytes(contents[:5000]),
}


@pytest.mark.parametrize("cause", SPOILERS)
def test_wrong_file_gives_a_warning_and_no_names(program, cause):
    log, digits, contents = trace_log(program), build_id(program.path), program.path.read_bytes()
    program.path.unlink()
    SPOILERS[cause](program.path, contents)
    result = run(SYMBOLIZE, input=log * 3)
    assert result.stdout.count(f" in ?? ({program.path}+{program.offsets['inlined']:#x})\n") == 3
    (warning,) = result.stderr.splitlines()
    assert cause in warning and str(program.path) in warning and digits in warning


def test_controls_are_escaped(tmp_path):
    program = build("calls.c", tmp_path / "calls", "-g0")
    program.path.write_bytes(program.path.read_bytes().replace(b"outer\0", b"\x1b\xc2\x9b\xff\n\0"))
    address = program.call("inlined")
    text = run(SYMBOLIZE, "-e", program.path, hex(address)).stdout
    assert text == f"{address:#x} in \\x1b\\xc2\\x9b\\xff\\x0a\n"
    assert chain(program.path, address) == [("\x1b\x9b\\xff\n", None)]

    result = run(SYMBOLIZE, "--hide-modules", input=trace_log(program, "/no\x1b[2Jwhere"))
    assert "/no\\x1b[2Jwhere" in result.stdout and "/no\\x1b[2Jwhere" in result.stderr
    assert "\x1b" not in result.stdout + result.stderr


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("section", [".debug_info", ".debug_line"])
def test_corrupt_dwarf_gives_a_warning_and_what_is_left(program, section, compress):
    if compress:
        run("objcopy", "--compress-debug-sections", program.path)
    offset, size = section_span(program.path, section)
    with program.path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xee" * size)
    assert chain(program.path, program.call("inlined"), warning="is corrupt")[-1][0] == "outer"


def test_scattered_damage_never_crashes(tmp_path):
    program = build("names.cc", tmp_path / "names")
    sound = program.path.read_bytes()
    start, size = section_span(program.path, ".text")
    dice = random.Random(1)
    for _ in range(150):
        contents = bytearray(sound)
        for _ in range(dice.choice([1, 10, 100])):
            contents[dice.randrange(len(contents))] = dice.choice([0, 0xFF, dice.randrange(256)])
        program.path.write_bytes(contents)
        answers, diagnostics = ask(program.path, range(start - 64, start + size, 7), status=None)
        assert len(answers) == len(range(start - 64, start + size, 7)) or "-e takes" in diagnostics


def test_vdso(tmp_path):
    with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb") as memory:
        (span,) = (line.split()[0] for line in maps if line.endswith("[vdso]\n"))
        start, end = (int(address, 16) for address in span.split("-"))
        memory.seek(start)
        (tmp_path / "vdso").write_bytes(memory.read(end - start))
    offset = symbol_address(tmp_path / "vdso", "__vdso_clock_gettime", "--dynamic")
    frame = element("bt", 0, hex(start + offset), "pc")
    found, _ = filter_chain(
        module_table("linux-vdso.so.1", build_id(tmp_path / "vdso"), start) + frame
    )
    assert found[-1][0].endswith("clock_gettime")
    found, warning = filter_chain(module_table("linux-vdso.so.1", "0123", start) + frame)
    assert found == NO_NAMES
    assert "another build" in warning


def test_vdso_in_a_core(tmp_path):
    stop = ["set breakpoint pending on", "break __vdso_clock_gettime"]
    functions, _ = core_functions(dump_core(need("date"), tmp_path / "core", *stop))
    assert functions[0].endswith("clock_gettime")


@pytest.mark.native
def test_core_with_only_the_programs_debug_file(tmp_path):
    program = compile_program("symbolize/aborts.c", tmp_path / "aborts", "-O2", "-Wl,--build-id")
    core, digits = dump_core(program, tmp_path / "core"), build_id(program)
    split_off_debug_file(program, by_build_id(tmp_path / "debug", program))
    program.unlink()
    functions, warnings = core_functions(core, "--debug-dir", tmp_path / "debug")
    assert {"check", "compare"} <= set(functions)
    assert any(str(program) in warning and digits in warning for warning in warnings)

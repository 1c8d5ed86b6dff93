"""What shstk-run --check says of the software shadow stack."""

import random
import re
import shutil
import struct

import pytest

from support.cases import BRANCH_PROTECTION
from support.compilers import SHSTK_CC, coverage_report, left_out, written
from support.runtime import compile_linked, compile_soft
from support.tools import BUILD, LOADER, compile_program, need, run
from vm.machine import has_shadow_stack

RUN = BUILD / "shstk-run"
SOURCE = "run/functions.c"
FUNCTIONS = (3, 1)  # with gates, and with no need of them
SHARED = ["-shared", "-fPIC"]
REMEDY = "CC='shstk-cc gcc'"


def report(program, status=0):
    output = coverage_report(program, status)
    assert "it ran" not in output
    return output


def counts(output, path):
    """How many of a file's functions have gates, and how many need none."""
    start = rf"^ok +instrumented +{re.escape(str(path))}:.*\n"
    (found,) = re.findall(start + r" +(\d+) record .* and (\d+) have", output, re.MULTILINE)
    return tuple(map(int, found))


def dropped(output):
    return re.findall(rf"^warn +flags dropped +(\S+) .*\n +-> .*{REMEDY}", output, re.MULTILINE)


def with_library(library):
    return ["-Wl,--no-as-needed", library]


def only_linked(folder, name, *flags):
    """As a build that compiles with a compiler of its own choice."""
    compiled = compile_program(SOURCE, folder / f"{name}.o", "-c", "-fPIC")
    run(SHSTK_CC, "gcc", compiled, "-o", folder / name, *flags)
    return folder / name


@pytest.fixture(scope="module")
def instrumented(tmp_path_factory):
    return compile_soft(SOURCE, tmp_path_factory.mktemp("instrumented") / "program", "-O2")


@pytest.mark.parametrize(
    "flags",
    [
        "-O0",
        "-O2 -flto -s",
        f"-O2 {BRANCH_PROTECTION} -fuse-ld=gold",
        "-O2 -fuse-ld=mold",
        "-O2 -fno-pie -no-pie",
        "-O2 -static",
        "-O2 -static-pie -s",
    ],
)
def test_functions_are_counted(tmp_path, flags):
    program = compile_soft(SOURCE, tmp_path / "program", *flags.split())
    assert counts(report(program), program) == FUNCTIONS


@pytest.mark.parametrize("cc", ["g++", "clang++"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_functions_that_the_link_drops_are_not_counted(tmp_path, cc, linker):
    shared = """extern "C" int getchar();
        __attribute__((noinline)) inline int shared() { return getchar() + 1; }"""
    files = written(
        tmp_path,
        one_cc=shared + "int one() { return shared() + 1; } int unused() { return getchar() * 3; }",
        two_cc=shared + "int one(); int main() { return shared() + one(); }",
    )
    flags = ["-O2", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}"]
    program = compile_soft(files[0], tmp_path / "program", files[1], *flags, compiler=cc)
    keeps_garbage_records = linker in ("gold", "mold")
    assert counts(report(program), program) == (3 + keeps_garbage_records, 0)
    assert "unused" not in run("nm", program).stdout


def test_each_function_that_is_left_out_has_its_reason(tmp_path):
    text = """
        #include <shstk.h>
        int getchar(void);
        SHSTK_UNINSTRUMENTED int one(void) { return getchar() + 1; }
        SHSTK_UNINSTRUMENTED int two(void) { return getchar() + 2; }
        __attribute__((naked)) void bare(void) { __asm__("ret"); }
        """
    files = written(tmp_path, more=text)
    program = compile_soft(SOURCE, tmp_path / "program", *files, "-O2", compiler="clang")
    assert left_out(program) == {"marked SHSTK_UNINSTRUMENTED": 2, "naked, or a thunk": 1}


def test_the_total_is_that_of_the_unwind_table(instrumented):
    fdes = run("readelf", "--debug-dump=frames", instrumented).stdout.count(" FDE ")
    assert f": {100 * sum(FUNCTIONS) // fdes}% of {fdes} functions are covered\n" in report(
        instrumented
    )


@pytest.mark.parametrize("flag", ["-Wl,--no-eh-frame-hdr", "-fno-asynchronous-unwind-tables"])
def test_functions_without_unwind_rules_are_counted(tmp_path, flag):
    program = compile_soft(SOURCE, tmp_path / "program", flag)
    assert counts(report(program), program) == FUNCTIONS


def test_a_file_whose_records_were_stripped_is_still_instrumented(instrumented, tmp_path):
    run(need("llvm-strip-19"), instrumented, "-o", tmp_path / "stripped")
    assert re.search(r"^ok +instrumented .* are missing$", report(tmp_path / "stripped"), re.M)


def test_notes_that_patchelf_has_moved_do_no_harm(instrumented, tmp_path):
    program = shutil.copy(instrumented, tmp_path)
    run(need("patchelf"), "--add-rpath", "/opt/example" * 20, program)
    assert counts(report(program), program) == FUNCTIONS


def test_a_build_that_only_linked_by_shstk_cc_is_called_out(tmp_path):
    program = only_linked(tmp_path, "program")
    assert dropped(report(program, status=1)) == [str(program)]
    assert dropped(run(RUN, "--check", program, status=None).stdout) == [str(program)]


def test_a_reference_to_the_software_stack_is_enough(tmp_path):
    (tmp_path / "land.c").write_text("void shstk_soft_catch(); void f() { shstk_soft_catch(); }")
    program = compile_linked(SOURCE, tmp_path / "program", tmp_path / "land.c")
    assert dropped(report(program, status=1)) == [str(program)]


def test_each_library_is_judged(tmp_path):
    good = compile_soft(SOURCE, tmp_path / "good.so", *SHARED, "-DNAME=good", compiler="clang")
    bad = only_linked(tmp_path, "bad.so", "-shared")
    plain = compile_program(SOURCE, tmp_path / "plain.so", *SHARED, "-DNAME=plain")
    program = compile_soft(SOURCE, tmp_path / "program", *with_library(good), bad, plain)
    output = report(program, status=1)
    assert counts(output, program) == counts(output, good) == FUNCTIONS
    assert dropped(output) == [str(bad)]
    listed = re.search(r"not instrumented .*\n((?: .*\n)*?) +->", output)[1].split()
    assert set(listed) == {"plain.so", "libc.so.6", LOADER}
    bad.unlink()
    assert "bad.so was not found" in report(program, status=1)


def test_a_library_is_checked_with_its_own_libraries(tmp_path):
    bad = only_linked(tmp_path, "bad.so", "-shared")
    good = compile_soft(SOURCE, tmp_path / "good.so", *SHARED, "-DNAME=good")
    good.chmod(0o644)
    assert "This library has a software shadow stack, which" in report(good)
    assert dropped(report(bad, status=1)) == [str(bad)]
    both = compile_soft(SOURCE, tmp_path / "both.so", *SHARED, "-DNAME=both", *with_library(bad))
    assert dropped(report(both, status=1)) == [str(bad)]


def test_a_wrapper_script_is_not_taken_for_its_program(instrumented, tmp_path):
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f"#!/bin/sh\nexec {instrumented}\n")
    wrapper.chmod(0o755)
    assert f"{wrapper} is a script, so this is about /bin/sh" in report(wrapper, status=1)


def test_instrumented_libraries_do_not_vouch_for_the_program(tmp_path):
    library = compile_soft(SOURCE, tmp_path / "library.so", *SHARED, "-DNAME=other")
    program = compile_program(SOURCE, tmp_path / "program", *with_library(library))
    assert "only in its libraries" in report(program, status=1)


@pytest.mark.parametrize("flags", [["-Wl,--no-as-needed"], ["-static", "-Wl,-u,shstk_capture"]])
def test_the_runtime_alone_is_no_instrumentation(tmp_path, flags):
    output = report(compile_linked(SOURCE, tmp_path / "program", *flags), status=1)
    assert re.search(rf"note +software stack +none.*\n +-> .*{REMEDY}", output)


@pytest.mark.skipif(has_shadow_stack(), reason="needs a machine without a shadow stack")
def test_an_instrumented_program_is_not_told_to_rebuild(instrumented):
    output = run(RUN, "--check", instrumented, status=1).stdout
    assert output.splitlines()[-1].startswith("This program has a software shadow stack, which")
    assert "rebuild" not in output.partition("boot options")[0]
    assert "rebuild" not in run(RUN, instrumented, status=125).stderr


@pytest.mark.native
def test_a_damaged_program_never_crashes_it(instrumented, tmp_path):
    content, damaged = instrumented.read_bytes(), tmp_path / "damaged"
    table, count = struct.unpack_from("<Q16xH", content, 32)
    headers = [struct.unpack_from("<I4xQ16xQ", content, table + 56 * i) for i in range(count)]
    unwind_table = [(at, size) for kind, at, size in headers if kind == 0x6474E550]
    parts = [(table, 56 * count), *unwind_table]
    sections, section_count = struct.unpack_from("<Q12xH", content, 40)
    parts += [(40, 24), (sections, 64 * section_count)]
    parts += [(at, size) for _, at, size in headers if size]
    chance = random.Random(1)
    for _ in range(400):
        changed = bytearray(content)
        start, size = chance.choice(parts)
        for _ in range(4):
            at = (start + chance.randrange(size)) & ~3
            changed[at : at + 4] = chance.choice([b"\xff" * 4, bytes(4), chance.randbytes(4)])
        cut = start + chance.randrange(size) if chance.random() < 0.2 else None
        damaged.write_bytes(changed[:cut])
        damaged.chmod(0o755)
        result = run(RUN, "--check=software", damaged, status=None, errors="replace")
        assert result.returncode in (0, 1, 126, 127)

"""What shstk-run --check says of the software shadow stack."""

import random
import re
import shutil
import struct

import pytest

from support.cases import BRANCH_PROTECTION
from support.runtime import compile_linked, compile_soft, pkg_config
from support.tools import ARCH, BUILD, LOADER, ROOT, compile_program, need, run
from vm.machine import has_shadow_stack

RUN = BUILD / "shstk-run"
SOURCE = "run/functions.c"
FUNCTIONS = 4
SHARED = ["-shared", "-fPIC"]
GCCS_HOOKS = pytest.mark.only("x86_64", "GCC has no hooks on Arm")
# What compile_soft makes of it. On Arm that is inline code, which the leaf does not need.
BY_GCC = {"GCC": FUNCTIONS} if ARCH == "x86_64" else {"shstk-cc": FUNCTIONS - 1}
PACKAGE = "shstk-soft" if ARCH == "x86_64" else "shstk-soft-clang"
REMEDY = "CC='shstk-cc gcc'"


def report(program, status=0):
    output = run(RUN, "--check=software", program, status=status).stdout
    assert "it ran" not in output
    return output


def counts(output, path):
    """How many of a file's functions each kind has."""
    (line,) = re.findall(rf"^ok +instrumented +{re.escape(str(path))}:(.*)", output, re.MULTILINE)
    return {kind: int(count) for kind, count in re.findall(r"(\S+)'s [a-z ]+ in (\d+)", line)}


def dropped(output):
    return re.findall(rf"^warn +flags dropped +(\S+) .*\n +-> .*{REMEDY}", output, re.MULTILINE)


def with_library(library):
    return ["-Wl,--no-as-needed", library]


def link_flags_only(folder, name, *flags, package=PACKAGE):
    """As a build that keeps LDFLAGS and loses CFLAGS."""
    compiled = compile_program(SOURCE, folder / f"{name}.o", "-c", "-fPIC")
    run("gcc", compiled, "-o", folder / name, *flags, *pkg_config("--libs", package))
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
def test_gccs_hooks_are_counted(tmp_path, flags):
    program = compile_soft(SOURCE, tmp_path / "program", *flags.split())
    assert counts(report(program), program) == BY_GCC


@GCCS_HOOKS
@pytest.mark.parametrize("flags", ["-pie", "-no-pie", "-Wl,-z,pack-relative-relocs"])
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_calls_through_the_got_are_counted(tmp_path, linker, flags):
    if linker == "lld" and "pack" in flags:
        flags = "-Wl,--pack-dyn-relocs=relr"
    unrelaxed = ["-fPIC", "-Wa,-mrelax-relocations=no", "-Wl,--no-relax", f"-fuse-ld={linker}"]
    program = compile_soft(SOURCE, tmp_path / "program", *unrelaxed, flags)
    assert not re.search(r"call .*<__fentry__>", run("objdump", "-d", program).stdout)
    assert counts(report(program), program) == BY_GCC


@pytest.mark.parametrize("compiler", ["clang-14", "clang-19"])
def test_clangs_hooks_are_counted(tmp_path, compiler):
    program = compile_soft(SOURCE, tmp_path / "program", "-O2", "-s", compiler=compiler)
    assert counts(report(program), program) == {"Clang": FUNCTIONS}


@pytest.mark.parametrize("flags", ["-O0", "-O0 -static -s"])
def test_a_build_by_shstk_cc_is_counted(tmp_path, flags):
    """Leaves need no inline code."""
    program = compile_soft(SOURCE, tmp_path / "program", *flags.split(), inline=True)
    ((kind, count),) = counts(report(program), program).items()
    assert kind == "shstk-cc" and 0 < count < FUNCTIONS


@GCCS_HOOKS
def test_inline_code_is_counted_once_a_function_beside_hooks(tmp_path):
    inline = [f"-I{ROOT}", ROOT / "tests/programs/run/inline_calls.S"]
    program = compile_soft(SOURCE, tmp_path / "program", *inline, "-s")
    assert counts(report(program), program) == {"shstk-cc": 2, "GCC": FUNCTIONS}


def test_the_total_is_that_of_the_unwind_table(instrumented):
    fdes = run("readelf", "--debug-dump=frames", instrumented).stdout.count(" FDE ")
    assert f" in {sum(BY_GCC.values())} of {fdes} functions\n" in report(instrumented)


@pytest.mark.parametrize("flag", ["-Wl,--no-eh-frame-hdr", "-fno-asynchronous-unwind-tables"])
def test_functions_without_unwind_rules_are_counted(tmp_path, flag):
    program = compile_soft(SOURCE, tmp_path / "program", flag)
    assert counts(report(program), program) == BY_GCC


def test_notes_that_patchelf_has_moved_do_no_harm(instrumented, tmp_path):
    program = shutil.copy(instrumented, tmp_path)
    run(need("patchelf"), "--add-rpath", "/opt/example" * 20, program)
    assert counts(report(program), program) == BY_GCC


@pytest.mark.parametrize(
    "package", [pytest.param("shstk-soft", marks=GCCS_HOOKS), "shstk-soft-clang"]
)
def test_dropped_compile_flags_are_called_out(tmp_path, package):
    program = link_flags_only(tmp_path, "program", package=package)
    assert "shstk" in run("readelf", "-n", program).stdout
    assert dropped(report(program, status=1)) == [str(program)]
    assert dropped(run(RUN, "--check", program, status=None).stdout) == [str(program)]


def test_a_reference_to_the_software_stack_is_enough(tmp_path):
    (tmp_path / "land.c").write_text("void shstk_soft_land(); void f() { shstk_soft_land(); }")
    program = compile_linked(SOURCE, tmp_path / "program", tmp_path / "land.c")
    assert dropped(report(program, status=1)) == [str(program)]


def test_each_library_is_judged(tmp_path):
    good = compile_soft(SOURCE, tmp_path / "good.so", *SHARED, "-DNAME=good", compiler="clang")
    bad = link_flags_only(tmp_path, "bad.so", "-shared")
    plain = compile_program(SOURCE, tmp_path / "plain.so", *SHARED, "-DNAME=plain")
    program = compile_soft(SOURCE, tmp_path / "program", *with_library(good), bad, plain)
    output = report(program, status=1)
    assert (counts(output, program), counts(output, good)) == (
        BY_GCC,
        {"Clang": FUNCTIONS},
    )
    assert dropped(output) == [str(bad)]
    listed = re.search(r"not instrumented .*\n((?: .*\n)*?) +->", output)[1].split()
    assert set(listed) == {"plain.so", "libc.so.6", LOADER}
    bad.unlink()
    assert "bad.so was not found" in report(program, status=1)


def test_a_library_is_checked_with_its_own_libraries(tmp_path):
    bad = link_flags_only(tmp_path, "bad.so", "-shared")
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
    parts = [(table, 56 * count), (content.index(b"SHSTKHKS"), 16), *unwind_table]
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

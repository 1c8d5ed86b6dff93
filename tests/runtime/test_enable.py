"""shstk_enable, shstk_disable and shstk_capture."""

import errno

import pytest

from support import cases
from support.runtime import compile_linked
from support.tools import ARCH, BUILD, LOADER, ROOT, compile_program, line_of, need, run
from vm.machine import native_obstacle

SOURCES = ("enabling.c",)
FIRST_FRAME = "runtime/first_frame.c"

# AArch64 cannot turn it on again after these.
TURN_IT_OFF = {
    "disable_and_enable_again",
    "disable_under_two_handlers",
    "jump_after_disabling",
    "context_from_before_enabling",
    "context_whose_stack_was_copied_away",
}


@pytest.fixture(scope="module", params=["dynamic", "static", "static-cet"])
def results(request, machine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("enabling")
    objects = cases.compile_cases(folder, "-O2", sources=SOURCES)
    flags = ["-static"] if request.param != "dynamic" else []
    if request.param == "static-cet":
        sysroot = request.getfixturevalue("cet_glibc")
        flags += [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64"]
    cases.link_cases(objects, folder / "cases", "shstk", *flags, compiler="gcc")
    return cases.run_each(machine, folder, "./cases", cases.names(SOURCES))


@pytest.mark.parametrize("name", cases.names(SOURCES))
def test_case(results, name):
    if ARCH == "aarch64" and name in TURN_IT_OFF:
        assert results[name][0] == 0 and results[name][1].endswith("passed without hardware\n")
    else:
        cases.check_passed(results[name])


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -flto", "-O2 -flto -static-pie"])
def test_first_frame_is_the_caller(machine, tmp_path, compiler, flags):
    linker = ["-fuse-ld=lld"] if compiler == "clang" else []
    program = tmp_path / "first"
    compile_linked(FIRST_FRAME, program, *flags.split(), *linker, compiler=compiler)
    status, *offsets = machine.run("./first", cwd=tmp_path).stdout.splitlines()
    assert status == "0 success"
    lines = run(need("llvm-addr2line-19"), "-e", program, *offsets).stdout.splitlines()
    numbers = [int(line.split(":")[1].split()[0]) for line in lines]
    assert numbers == [line_of(FIRST_FRAME, "capture"), line_of(FIRST_FRAME, "main")]


def test_archive_links_without_wrapping(machine, tmp_path):
    compile_program(FIRST_FRAME, tmp_path / "first", "-static", BUILD / "libshstk.a")
    assert machine.run("./first", cwd=tmp_path).stdout.startswith("0 success\n0x")


def test_failure_names_its_cause_and_captures_nothing(tmp_path):
    if not native_obstacle():
        pytest.skip("needs a machine without a shadow stack")
    (line,) = run(compile_linked(FIRST_FRAME, tmp_path / "first")).stdout.splitlines()
    number, words = line.split(" ", 1)
    subject = {-errno.ENOSYS: "the kernel", -errno.EOPNOTSUPP: "the CPU"}[int(number)]
    assert words.startswith(subject) and "shstk-cc" in words


def test_where_glibc_has_enabled(machine, cet_glibc, tmp_path):
    source = tmp_path / "locked.c"
    source.write_text(
        "#include <shstk.h>\n#include <stdio.h>\n"
        'int main(void) { printf("%d ", shstk_enable()); printf("%d", shstk_disable()); }'
    )
    compile_linked(source, tmp_path / "locked", *cases.MARK_FLAGS)
    script = f"{cases.GLIBC_ENABLES} {cases.cet_loader(cet_glibc)} ./locked"
    refusal = {"x86_64": -errno.EPERM, "aarch64": 0}[ARCH]  # glibc 2.41 does not lock GCS.
    assert machine.run(script, cwd=tmp_path).stdout == f"0 {refusal}"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("language", ["-xc -std=c99", "-xc++ -std=c++11"])
def test_headers_are_standard(compiler, language):
    source = '#include "shstk.h"\n#include "registry.h"\n'
    source += "int main(void) { void *frame; shstk_log_trace(2, 0); shstk_capture(&frame, 1); }\n"
    flags = [*language.split(), "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    run(need(compiler), *flags, f"-I{ROOT / 'runtime/abi'}", "-", input=source)


def test_library_needs_only_libc():
    dynamic = run(need("readelf"), "-d", BUILD / "libshstk.so").stdout
    needed = {line.split("[")[1].rstrip("]") for line in dynamic.splitlines() if "(NEEDED)" in line}
    assert needed <= {"libc.so.6", LOADER}

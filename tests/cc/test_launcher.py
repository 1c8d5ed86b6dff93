"""shstk-cc as a command: what passes through, when it falls back, and what it refuses."""

import os

import pytest

from support.compilers import SHSTK_CC, with_gcc_hooks
from support.runtime import compile_soft, pkg_config, soft_package
from support.tools import ARCH, BUILD, need, run

SOURCE = """
#include <shstk.h>
int inner(void);
#ifndef ONLY_MAIN
__attribute__((noinline)) int inner(void) { void *frames[8]; return shstk_capture(frames, 8); }
#endif
#ifndef NO_MAIN
int main(void) { return 40 + inner(); }
#endif
"""
THREE_FRAMES = 43


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "a.c").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def how_built(program):
    return run(BUILD / "shstk-run", "--check=software", program).stdout


QUERIES = ["--version", "-v", "-dumpversion", "-print-search-dirs", "-print-prog-name=as"]
MISTAKES = ["--no-such-option", "-c missing.c", ""]


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("query", [*QUERIES, "-E -dM -xc -", "-E -xc -", *MISTAKES])
def test_queries_and_mistakes_pass_through(cc, query):
    plain, ours = (
        run(*launcher, need(cc), *query.split(), input="int x = __LINE__;", status=None)
        for launcher in ([], [SHSTK_CC])
    )
    assert (ours.returncode, ours.stdout) == (plain.returncode, plain.stdout)
    assert ours.stderr == plain.stderr


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize(
    "steps",
    [
        "-Werror -c a.c; -Werror a.o",
        "-pipe -x c -",
        "@arguments",
        "-save-temps a.c",
        "-fsyntax-only -Werror a.c; -MM a.c; -MD a.c",
        "-g -gsplit-dwarf -gz a.c",
        "-c a.c; -r a.o -o b.o; b.o",
        "-fno-ident -fno-asynchronous-unwind-tables -fno-unwind-tables a.c",
        "-x c-header a.c -o a.pch; a.c",
        "-static a.c",
        "-static-pie a.c",
    ],
)
def test_ways_to_build(cc, steps, folder):
    (folder / "arguments").write_text("'a.c' -o \"a.out\"")
    for step in steps.split(";"):
        assert run(SHSTK_CC, need(cc), "-O2", *step.split(), input=SOURCE).stderr == ""
    run("./a.out", status=THREE_FRAMES)
    assert "inline code" in how_built("./a.out")


@pytest.mark.parametrize(
    ("cc", "flag", "cause"),
    [
        with_gcc_hooks("gcc", "-masm=intel", "-masm=intel"),
        pytest.param("clang", "-masm=intel", "-masm=intel", marks=pytest.mark.only("x86_64")),
        with_gcc_hooks("gcc", "-ffixed-r10", "-ffixed-r10"),
        ("clang-19", "-flto", "Clang's link-time optimization"),
    ],
)
def test_it_falls_back_to_the_hooks_and_says_so(cc, flag, cause):
    message = run(SHSTK_CC, need(cc), "-O2", flag, "-c", "a.c").stderr
    assert message.startswith(f"shstk-cc: inline code does not work with {cause}, so this uses the")
    assert run(SHSTK_CC, cc, *["-flto"] * (flag == "-flto"), "a.o").stderr == ""
    run("./a.out", status=THREE_FRAMES)
    assert "hooks" in how_built("./a.out")


@pytest.mark.only("aarch64")
@pytest.mark.parametrize(("flag", "setting"), [("-ffixed-x16", "inline"), ("-O2", "hooks")])
def test_where_gcc_has_no_hooks_to_fall_back_to_it_refuses(flag, setting):
    environment = {**os.environ, "SHSTK_CC": setting}
    message = run(SHSTK_CC, "gcc", flag, "a.c", env=environment, status=125).stderr
    assert "GCC has no hooks on aarch64" in message


def test_an_old_clang_goes_without_lto():
    message = run(SHSTK_CC, need("clang-14"), "-O2", "-flto", "a.c").stderr
    assert message.startswith("shstk-cc: this adds -fno-lto")
    run("./a.out", status=THREE_FRAMES)
    assert "inline code" in how_built("./a.out")


@pytest.mark.parametrize("cc", [with_gcc_hooks("gcc"), "clang"])
def test_the_hooks_can_be_asked_for(cc):
    assert run(SHSTK_CC, need(cc), "a.c", env={**os.environ, "SHSTK_CC": "hooks"}).stderr == ""
    run("./a.out", status=THREE_FRAMES)
    assert "hooks" in how_built("./a.out")


@pytest.mark.parametrize("linked_by_launcher", [False, True])
def test_both_kinds_mix_in_one_module(linked_by_launcher, folder):
    cc = {"x86_64": "gcc", "aarch64": "clang"}[ARCH]
    compile_soft(folder / "a.c", "main.o", "-c", "-DONLY_MAIN", compiler=cc)
    run(SHSTK_CC, cc, "-c", "-DNO_MAIN", "a.c")
    if linked_by_launcher:
        run(SHSTK_CC, cc, "main.o", "a.o")
    else:
        run(cc, "main.o", "a.o", *pkg_config("--libs", soft_package(cc)))
    run("./a.out", status=THREE_FRAMES)


def test_the_default_compiler_is_cc():
    run(SHSTK_CC, "-O2", "a.c")
    run("./a.out", status=THREE_FRAMES)


def test_a_profiler_keeps_its_own_hook(folder):
    flags, hook = {"x86_64": (["-mfentry"], "__fentry__"), "aarch64": ([], "_mcount")}[ARCH]
    run(SHSTK_CC, "gcc", "-O2", "-pg", *flags, "a.c")
    run("./a.out", status=THREE_FRAMES)
    assert b"gmon" in (folder / "gmon.out").read_bytes()
    assert f"U {hook}" in run(need("nm"), "a.out").stdout


def test_code_for_another_machine_is_left_alone(folder):
    (folder / "b.c").write_text("int g(void); int f(void) { return g() + 1; }")
    other = {"x86_64": "-m32", "aarch64": "-mabi=ilp32"}[ARCH]
    assert "gets no shadow stack" in run(SHSTK_CC, "gcc", other, "-c", "b.c").stderr
    assert "shstk" not in run(need("nm"), "b.o").stdout


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("", 125, "the compiler must come first"),
        ("no-such-compiler a.c", 127, "cannot run no-such-compiler: No such file"),
        ("true a.c", 125, "true is neither GCC nor Clang"),
        ("gcc -fsplit-stack a.c", 125, "cannot be used with -fsplit-stack"),
    ],
)
def test_refusals(command, status, message):
    assert message in run(SHSTK_CC, *command.split(), status=status).stderr


def test_a_wrong_setting_is_refused():
    result = run(SHSTK_CC, "gcc", "a.c", env={**os.environ, "SHSTK_CC": "fast"}, status=125)
    assert 'SHSTK_CC is "fast", and must be inline or hooks' in result.stderr

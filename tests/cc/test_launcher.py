"""shstk-cc as a command: what passes through, what it builds plain, and what it refuses."""

import pytest

from support.compilers import INCLUDE_ENTRIES, SHSTK_CC, instrumentation
from support.tools import ARCH, need, run

SOURCE = (
    INCLUDE_ENTRIES
    + """
int inner(void);
#ifndef ONLY_MAIN
__attribute__((noinline)) int inner(void) { return count_entries(); }
#endif
#ifndef NO_MAIN
int main(void) { return 40 + inner(); }
#endif
"""
)
TWO_ENTRIES = 42


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "a.c").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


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
        "-S a.c; a.s",
        "-c a.c -Werror -Wa,--noexecstack; a.o -nodefaultlibs -lc -lgcc",
        "-static a.c",
        "-static-pie a.c",
    ],
)
def test_ways_to_build(cc, steps, folder):
    (folder / "arguments").write_text("'a.c' -o \"a.out\"")
    for step in steps.split(";"):
        assert run(SHSTK_CC, need(cc), "-O2", *step.split(), input=SOURCE).stderr == ""
    run("./a.out", status=TWO_ENTRIES)
    assert instrumentation("./a.out") == {"a.out"}


@pytest.mark.parametrize(
    ("cc", "flag"),
    [
        pytest.param("gcc", "-masm=intel", marks=pytest.mark.only("x86_64")),
        pytest.param("clang", "-masm=intel", marks=pytest.mark.only("x86_64")),
        pytest.param("gcc", "-ffixed-x16", marks=pytest.mark.only("aarch64")),
        ("gcc", "-ffreestanding"),
    ],
)
def test_what_it_cannot_serve_is_built_plain_and_it_says_so(cc, flag):
    message = run(SHSTK_CC, need(cc), "-O2", flag, "-DNO_MAIN", "-c", "a.c").stderr
    assert message == f"shstk-cc: this code gets no shadow stack, for it is built with {flag}\n"
    assert "shstk_inline" not in run(need("nm"), "a.o").stdout
    assert run(SHSTK_CC, cc, "-DONLY_MAIN", "a.c", "a.o").stderr == ""
    run("./a.out", status=TWO_ENTRIES - 1)


@pytest.mark.parametrize(
    "command",
    [
        "gcc a.c <&-",
        "clang @<(echo a.c)",
        "clang -flto a.c -Wl,--version-script=<(echo '{ local: *; };')",
        "gcc -static a.c -Wl,--version-script=/dev/stdin < <(echo '{ local: *; };')",
    ],
)
def test_input_that_is_closed_or_can_be_read_only_once(command):
    assert run("bash", "-c", f"{SHSTK_CC} {command}").stderr == ""
    run("./a.out", status=TWO_ENTRIES)


def test_a_precompiled_header_does_not_take_the_unwind_tables_away(folder):
    (folder / "p.h").write_text("int declared;")
    command = [SHSTK_CC, "gcc", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    run(*command, "p.h")
    assert run(*command, "-Winvalid-pch", "-include", "p.h", "a.c").stderr == ""
    run("./a.out", status=TWO_ENTRIES)


def test_the_default_compiler_is_cc():
    run(SHSTK_CC, "-O2", "a.c")
    run("./a.out", status=TWO_ENTRIES)


def test_a_profiler_keeps_its_own_hook(folder):
    flags, hook = {"x86_64": (["-mfentry"], "__fentry__"), "aarch64": ([], "_mcount")}[ARCH]
    run(SHSTK_CC, "gcc", "-O2", "-pg", *flags, "a.c")
    run("./a.out", status=TWO_ENTRIES)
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

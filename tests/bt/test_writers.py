"""The line that wrote, from the core alone."""

import functools
import re

import pytest

from support.compilers import SHSTK_CC
from support.tools import ARCH, PROGRAMS, compile_program, line_of, need, run
from support.traces import text, trace

C, CXX = "bt/writers.c", "bt/writers.cc"
PLAIN = "-fno-stack-protector -U_FORTIFY_SOURCE"
BUILDS = {
    "gcc-O2": f"soft gcc -O2 {PLAIN}",
    "gcc-O0": f"soft gcc -O0 {PLAIN}",
    "gcc-O3-no-plt": f"soft gcc -O3 -fno-plt {PLAIN}",
    "clang-O2": f"soft clang -O2 {PLAIN}",
    "clang-O0": f"soft clang -O0 {PLAIN}",
    "no-shadow-stack": f"none gcc -O2 {PLAIN}",
    "static": f"none gcc -Os -static {PLAIN}",
    "canary": "none gcc -O2 -fstack-protector-strong -fstack-clash-protection -U_FORTIFY_SOURCE",
    "fortified": "soft gcc -O2 -fstack-protector-strong -D_FORTIFY_SOURCE=2",
}
CASES = [
    (source, case)
    for source in (C, CXX)
    for case in re.findall(r"// @(\w+)", (PROGRAMS / source).read_text())
]
# What each library call is named, where no compiler puts another in its place.
CALLEES = {"by_scanf": "sscanf", "by_fgets": "fgets", "by_read": "read", "by_one_format": "sprintf"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    @functools.cache
    def build(name, source=C):
        kind, compiler, *flags = BUILDS[name].split()
        if source == CXX:
            compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
        launcher = SHSTK_CC if kind == "soft" else None
        path = tmp_path_factory.mktemp(name) / "writers"
        return compile_program(source, path, "-w", *flags, compiler=compiler, launcher=launcher)

    return build


def check_of(core, *options):
    return trace(core, *options)["threads"][0]["check"]


def can_be_known(build, case):
    """With GCC for Arm and no shadow stack, these leave no sign of which function has returned."""
    is_bare = ARCH == "aarch64" and build in ("no-shadow-stack", "static")
    return not is_bare or case not in ("by_loop", "by_variable_array", "by_alloca")


@pytest.mark.parametrize(
    ("build", "source", "case"),
    [
        pytest.param(build, source, case, id=f"{build}-{case}")
        for build in BUILDS
        for source, case in CASES
        if can_be_known(build, case)
    ],
)
def test_the_true_line_comes_first(program, dump, build, source, case):
    check = check_of(dump(program(build, source), case))
    first = check["writers"][0]
    lines = [(place["file"], place["line"]) for place in (first, *first["callers"])]
    true_line = (str(PROGRAMS / source), line_of(source, case))
    assert true_line in lines[: 1 + (case in ("by_heap", "by_pointer"))], check["writers"]
    assert first["callee"] == CALLEES.get(case, first["callee"])
    assert not first["observed"]
    assert (check["suspect"] or {}).get("variable") == (None if case == "by_alloca" else "guilty")


@pytest.mark.essential
def test_the_text_gives_the_calls_that_led_there(program, dump):
    shown = re.sub(r"\S*/writers\.c:", "", text(dump(program("gcc-O2"), "by_structure")))
    line = line_of(C, "by_structure")
    assert re.search(
        rf"^Written by: memcpy, called at {line}\n  in put_bytes, called at ", shown, re.M
    )
    # On Arm, a leaf with the same frame may have run, for it would have left no sign.
    assert "Or by" not in shown or ARCH == "aarch64"


def test_a_buffer_that_nothing_could_overrun_is_no_suspect(program, dump):
    check = check_of(dump(program("gcc-O2"), "by_strcpy"))
    assert (check["other_suspects"], len(check["writers"])) == ([], 1)


def test_a_fortified_call_has_overrun_nothing(program, dump):
    core = dump(program("fortified"), "by_strcpy")
    check = check_of(core)
    assert (check["verdict"], check["suspect"]["overrun"]) == ("intact", 0)
    assert check["writers"][0]["callee"] == "strcpy"
    assert "_FORTIFY_SOURCE stopped the overrun" in text(core)


@pytest.mark.only("x86_64", "with no locals, a callee's frame is not searched")
def test_a_stripped_program_has_a_writer_with_no_line(program, dump, tmp_path):
    built = program("gcc-O2")
    core = dump(built, "by_strcpy")
    run(need("strip"), built, "-o", tmp_path / "stripped")
    (named,) = check_of(core)["writers"]
    built.rename(tmp_path / "away")
    try:
        (bare,) = check_of(core, "-e", tmp_path / "stripped")["writers"]
    finally:
        (tmp_path / "away").rename(built)
    assert (bare["pc"], bare["callee"], bare["line"]) == (named["pc"], "strcpy", None)

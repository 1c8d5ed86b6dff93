"""Each rule of .ci/layers can fail, in a small tree that otherwise passes."""

import shutil
import subprocess
import sys

import pytest

from support.tools import ROOT, run

SOUND = {
    "common/low.h": "int low(void);",
    "common/low.c": 'const char *const names[] = {"a"}; int low(void) { return 0; }',
    "symbolize/elf/high.h": "int high(void);",
    "symbolize/elf/high.c": '#include "common/low.h"\nint high(void) { return low(); }',
    "coredump/include/shstk/trace.h": "int shstk_open(void);",
    "coredump/library/open.c": "int shstk_open(void) { return 0; } int inner(void) { return 0; }",
    "coredump/cli/main.c": "#include <shstk/trace.h>\nint n; int main() { return shstk_open(); }",
    "coredump/arch/x86_64/names.h": "enum { RSP };",
    "coredump/check/words.h": "// A description of a grip or a response, by r128.",
    "gdb/tool/__init__.py": "from . import a",
    "gdb/tool/a.py": "from .b import thing",
    "gdb/tool/b.py": "import os",
}


def calling(name, callee):
    return f"int {callee}(void); int {name}(void) {{ return {callee}(); }}"


CASES = {
    "circle": (
        {"symbolize/elf/a.c": calling("a", "b"), "symbolize/elf/b.c": calling("b", "a")},
        "symbolize/elf/b.c -> symbolize/elf/a.c: a",
    ),
    "circle through assembly and a wrapper": (
        {
            "runtime/lib/flow/a.c": calling("a", "fork"),
            "runtime/lib/flow/b.S": ".globl __wrap_fork\n__wrap_fork: .quad a",
        },
        "runtime/lib/flow/a.c -> runtime/lib/flow/b.S: fork",
    ),
    "call upward": (
        {"symbolize/arch/a.c": calling("a", "high")},
        "symbolize/arch/a.c calls symbolize/elf/high.c (high): against",
    ),
    "include upward": (
        {"symbolize/arch/a.h": '#include "../elf/high.h"'},
        "symbolize/arch/a.h includes symbolize/elf/high.h: against",
    ),
    "the deepest pattern decides": (
        {
            "runtime/lib/flow/a.h": '#include "runtime/lib/arch/m/entry/b.h"',
            "runtime/lib/arch/m/entry/b.h": "",
        },
        "runtime/lib/flow/a.h includes runtime/lib/arch/m/entry/b.h: against",
    ),
    "another tree": ({"runtime/lib/sys/a.c": calling("a", "low")}, "runtime/lib/ may not use"),
    "the compiler wrapper stands apart from the runtime": (
        {"runtime/cc/a.h": '#include "runtime/lib/sys/b.h"', "runtime/lib/sys/b.h": ""},
        "runtime/cc/ may not use that",
    ),
    "new folder": ({"coredump/attic/a.h": ""}, "coredump/attic/a.h: has no place"),
    "front end's include": (
        {"coredump/cli/a.h": '#include "coredump/check/words.h"'},
        "includes coredump/check/words.h: a front end",
    ),
    "front end's call": ({"coredump/cli/a.c": calling("a", "inner")}, "(inner): a front end"),
    "front end's use of more than plumbing": (
        {"coredump/cli/a.c": calling("a", "low")},
        "calls common/low.c (low): a front end",
    ),
    "register": ({"coredump/check/a.h": "\nREG_RIP saved_rbp"}, "a.h:2: registers"),
    "register in Python": ({"gdb/tool/c.py": "'$pl3_ssp'"}, "arch/ folder: pl3_ssp"),
    "global": ({"coredump/check/a.c": "int count;"}, "writable globals: count"),
    "static": (
        {"coredump/check/a.c": "int a(void) { static __thread int n = 1; return n++; }"},
        "a.c: a library has writable globals",
    ),
    "printing": (
        {"coredump/check/a.c": "#include <stdio.h>\nvoid a(void) { fflush(stderr); }"},
        "may not print or exit: stderr",
    ),
    "imports": ({"gdb/tool/b.py": "import tool.a"}, "gdb/tool/b.py -> gdb/tool/a.py"),
}


def write(tree, files):
    for name, text in files.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text + "\n")


def build(tree, files):
    write(tree, files)
    for name in files:
        if name.endswith((".c", ".S")):
            output = tree / "build/obj/tools" / f"{name}.o"
            output.parent.mkdir(parents=True, exist_ok=True)
            run("cc", "-fPIC", "-I.", "-Icoredump/include", "-c", name, "-o", output, cwd=tree)


def check(tree):
    command = [sys.executable, ROOT / ".ci" / "layers"]
    result = subprocess.run(command, cwd=tree, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1 if result.stdout else 0, "")
    return result.stdout


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    tree = tmp_path_factory.mktemp("sound")
    build(tree, SOUND)
    return tree


@pytest.fixture
def tree(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "tree")


def test_a_sound_tree_passes(sound):
    assert check(sound) == ""


@pytest.mark.parametrize("case", CASES)
def test_each_rule_can_fail(tree, case):
    files, finding = CASES[case]
    build(tree, files)
    assert finding in check(tree)


def test_a_source_without_its_object_is_not_passed_over(tree):
    write(tree, {"coredump/check/a.c": ""})
    assert "run make first: coredump/check/a.c" in check(tree)

"""Each reader, on crashes in shstk-cc's code. The chain passes through a library."""

import functools
import os
import re

import pytest

from support.crashes import compile_scenarios, dump_here, has_slots_below_locals
from support.debugger import debug
from support.runtime import compile_soft
from support.tools import ARCH, BUILD, need, run
from support.traces import functions, parse_report, trace

SOURCE = "bt/gates.c"
CALLERS = ["dispatch", "relay", "main"]
# Whether a gate stops the program, whether the return address is wrong, and the suspect.
CASES = {
    "at_return": (True, True, "name"),
    "before_join": (ARCH == "x86_64", True, "field"),
    "in_leaf": (False, False, None),
    "swap_caller": (False, True, None),
}


@pytest.fixture(scope="module", params=["gcc -O0", "gcc -O2", "clang -O2"])
def program(request, tmp_path_factory):
    compiler, level = request.param.split()
    folder = tmp_path_factory.mktemp(compiler)
    flags = [level, "-fno-stack-protector", "-U_FORTIFY_SOURCE"]
    build = functools.partial(compile_soft, SOURCE, compiler=compiler)
    library = build(folder / "librelay.so", *flags, "-DRELAY", "-shared", "-fPIC")
    return build(folder / "gates", *flags, library)


def core_of(program, case):
    return dump_here(program, program.with_name(case), case).core


def listed(shown):
    """The functions of gates.c in a backtrace of GDB's or of the crash report's."""
    return re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+) .*gates\.c:\d+", shown, re.M)


@pytest.mark.parametrize("case", CASES)
def test_the_chain_and_the_damage(program, case):
    stopped, damaged, suspect = CASES[case]
    if has_slots_below_locals(program.parent.name):
        suspect = None
    thread = trace("--check", core_of(program, case), status=3 * damaged)["threads"][0]
    assert functions(thread["frames"][:4]) == [case, *CALLERS]
    assert [frame["source"] for frame in thread["frames"][2:4]] == ["shadow"] * 2
    assert not any(frame["gap_before"] for frame in thread["frames"])
    assert bool(thread["refused_return"]) == stopped
    check = thread["check"]
    assert check["verdict"] == ("damaged" if damaged else "intact")
    assert {slot["frame"] for slot in check["damage"]} == ({0} if damaged else set())
    assert (check["suspect"] or {}).get("variable") == suspect


@pytest.mark.parametrize("case", [case for case in CASES if CASES[case][1]])
def test_gdb_on_the_core_and_on_its_repaired_copy(program, case, tmp_path):
    core, copy = core_of(program, case), tmp_path / "copy"
    trace("--repair", copy, core, status=0)
    commands = ["info shstk-bt -json", "set shstk-unwind on", "bt", "set shstk-unwind off"]
    commands += [f"core-file {copy}", "bt"]
    _, report, _, helped, _, _, repaired = debug("gdb", commands, program, core)
    assert parse_report(report)["threads"] == trace(core)["threads"]
    assert listed(helped) == listed(repaired) == [case, *CALLERS]


@pytest.mark.kernel
@pytest.mark.parametrize("case", CASES)
def test_the_crash_report(program, case):
    settings = {"SHSTK_REPORT": "1", "SHSTK_SYMBOLIZER": str(BUILD / "shstk-symbolize")}
    command = [need("prlimit"), "--core=0", program, case]
    report = run(*command, status=None, env=os.environ | settings).stderr
    assert listed(report) == [case, *CALLERS]


def test_a_return_from_the_wrong_place_is_repaired(tmp_path):
    program = compile_scenarios("soft-O0", tmp_path / "crash")
    core = core_of(program, "wrong_stack_pointer")
    thread = trace("--repair", tmp_path / "copy", core, status=0)["threads"][0]
    assert functions(thread["frames"][:3]) == ["leave_by_wrong_rbp", "wrong_stack_pointer", "main"]
    assert thread["refused_return"]["cause"] == "stack-pointer"

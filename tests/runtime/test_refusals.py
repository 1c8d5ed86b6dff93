"""A refused return stops the program only where its slot was overwritten."""

import json
import re
import signal

import pytest

from support import cases
from support.runtime import compile_linked, compile_soft
from support.tools import BUILD, compile_program, need, run

KILLED = 128 + signal.SIGSEGV
NOTICE = "its shadow stack is switched off"
LAUNCH = f"ulimit -c 0; {BUILD}/shstk-run --no-symbolize"
FRAMES = {"plain": ["-O2"], "frame-pointers": ["-O1", "-fno-omit-frame-pointer"]}


def build_cases(folder, source, *flags):
    objects = cases.compile_cases(folder, *flags, *cases.UNAWARE_FLAGS, sources=(source,))
    compile_program("runtime/jumper.c", folder / "jumper.so", "-O2", "-shared", "-fPIC")
    return cases.link_cases(objects, folder / "cases", "shstk", compiler="gcc")


@pytest.fixture(scope="module", params=FRAMES)
def after_jumps(request, machine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("jumps")
    build_cases(folder, "unseen_jumps.c", *FRAMES[request.param])
    return cases.run_each(machine, folder, "./cases --enable", cases.names(["unseen_jumps.c"]))


@pytest.mark.parametrize("name", cases.names(["unseen_jumps.c"]))
def test_the_shadow_stack_catches_up_with_a_jump(after_jumps, name):
    assert after_jumps[name] == (0, "passed with hardware\n")


@pytest.fixture(scope="module", params=FRAMES)
def after_switches(request, machine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("switches")
    build_cases(folder, "switches.c", *FRAMES[request.param])
    return cases.run_each(machine, folder, "./cases --enable", cases.names(["switches.c"]))


@pytest.mark.parametrize("name", cases.names(["switches.c"]))
def test_the_program_goes_on_without_after_a_switch(after_switches, name):
    status, output = after_switches[name]
    assert status == 0 and output.endswith("passed without hardware\n"), output
    assert output.count("\n") == 2 and NOTICE in output


@pytest.fixture(scope="module")
def switches(tmp_path_factory):
    return build_cases(tmp_path_factory.mktemp("switches"), "switches.c", "-O2")


def test_the_notice_names_the_function_unless_quiet(machine, switches):
    script = "; ".join(f"{LAUNCH} {option} ./cases fiber_on_the_heap" for option in ["", "--quiet"])
    result = machine.run(script, cwd=switches.parent)
    assert result.stdout == "passed without hardware\n" * 2
    (line,) = result.stderr.splitlines()
    assert re.search(r"switched stacks by its own means, in switch_stacks \(cases\+0x\w+\)", line)


@pytest.mark.parametrize("launch", [f"{LAUNCH} --strict", "SHSTK_ENABLE=1 SHSTK_STRICT=1"])
def test_strict_names_the_cause_before_the_programs_handler(machine, switches, launch):
    result = machine.run(f"{launch} ./cases fiber_on_the_heap", cwd=switches.parent)
    assert result.returncode == signal.SIGSEGV
    assert "shstk: switch_stacks (" in result.stderr and "by its own means" in result.stderr


@pytest.mark.parametrize(
    ("how", "whose"), [("crash_after_switch", "this thread"), ("crash_in_heir", "an older thread")]
)
def test_the_reason_reaches_the_report_and_the_core(machine, tmp_path, how, whose):
    compile_program("runtime/crashes.c", tmp_path / "crashes", "-O1", f"-L{BUILD}", "-lshstk")
    script = f"LD_LIBRARY_PATH={BUILD} {BUILD}/shstk-run -q --no-symbolize ./crashes {how}"
    report = machine.run(script, cwd=tmp_path).stderr
    assert f"earlier: {whose} switched stacks by its own means, in return_on_stack (" in report
    result = run(BUILD / "shstk-bt", "--json", tmp_path / "core", status=1)
    thread = json.loads(result.stdout)["threads"][0]
    assert thread["shadow_stack"] is None and thread["frames"][0]["function"] == "null"
    assert re.search("switched off.*return_on_stack", thread["incomplete_reason"])


@pytest.mark.native
@pytest.mark.parametrize("unwinder", ["libunwind.so.8", "libunwind.so.1"])
def test_exceptions_through_other_unwinders(machine, tmp_path, unwinder):
    flags = ["-O2", "-Wl,--no-as-needed", f"-l:{unwinder}"]
    compile_linked("runtime/throws.cc", tmp_path / "throws", *flags)
    script = f"{LAUNCH} ./throws; {LAUNCH} --strict ./throws"
    result = machine.run(script, cwd=tmp_path)
    assert (result.stdout, result.returncode) == ("20 destroyed, true\n", KILLED)


@pytest.mark.slow
@pytest.mark.native
def test_a_loop_that_catches_through_llvms_unwinder(machine, tmp_path):
    """No function returns past the dead entries, and the shadow stack has room for few."""
    flags = ["-O2", "-Wl,--no-as-needed", "-l:libunwind.so.1"]
    compile_linked("runtime/throws.cc", tmp_path / "throws", *flags)
    result = machine.run(f"ulimit -s 64; {LAUNCH} ./throws 1500", cwd=tmp_path)
    assert result.stdout == "15000 destroyed, off\n" and "was filling its" in result.stderr


@pytest.mark.parametrize("how", ["fast", "unnoticed"])
def test_a_loop_that_fills_the_shadow_stack_before_a_tick(machine, tmp_path, how):
    compile_program("runtime/filling.c", tmp_path / "filling", "-O1", *cases.UNAWARE_FLAGS)
    result = machine.run(f"ulimit -s 64; {LAUNCH} ./filling {how}", cwd=tmp_path)
    assert (result.stdout, result.returncode) == ("20000 rounds\n", 0), result.stderr


BEFORE = ["nothing", "longjmp", "own_jump", "jump_to_caller", "jump_to_victim"]
HOW = ["function", "one_byte", "own_chain", "other_call", "several", "whole_stack"]
OVERWRITES = [f"{before} {how}" for before in BEFORE for how in HOW]


@pytest.fixture(scope="module", params=FRAMES)
def overwritten(request, machine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("overwrites")
    flags = [*FRAMES[request.param], *cases.UNAWARE_FLAGS]
    compile_program("runtime/overwrites.c", folder / "overwrites", *flags)
    script = "\n".join(
        f"{BUILD}/shstk-run --no-symbolize -o {index} ./overwrites {arguments}; echo $?; "
        f"mv core {index}.core"
        for index, arguments in enumerate(OVERWRITES)
    )
    statuses = machine.run(f"ulimit -s 64\n{script}", cwd=folder).stdout.split()
    return {
        arguments: (int(statuses[index]), folder / str(index))
        for index, arguments in enumerate(OVERWRITES)
    }


@pytest.mark.parametrize("arguments", OVERWRITES)
def test_an_overwrite_with_code_is_fatal_and_has_a_true_trace(overwritten, arguments):
    status, report = overwritten[arguments]
    assert status == KILLED
    text = run(BUILD / "shstk-symbolize", report).stdout
    assert "its return address was overwritten" in text and "tracers" in text
    names = re.findall(r" in (\w+) at \S*overwrites.c", text)
    if re.fullmatch("jump_to_\\w+ (several|whole_stack)", arguments):
        # The evidence that some entries are dead has been overwritten too.
        names = list(dict.fromkeys(name for name in names if name != "leap"))
    assert names == ["victim", "inner", "outer", "main"]


@pytest.mark.parametrize("arguments", OVERWRITES)
def test_and_a_true_core(overwritten, arguments):
    core = overwritten[arguments][1].with_suffix(".core")
    (thread,) = json.loads(run(BUILD / "shstk-bt", "--json", core).stdout)["threads"]
    names = [frame["function"] for frame in thread["frames"]]
    assert names[:4] == ["victim", "inner", "outer", "main"]
    assert thread["check"]["verdict"] == "damaged"


@pytest.mark.parametrize(("handler", "status"), [("handler", 11), ("idle_handler", KILLED)])
def test_an_overwrite_is_named_before_the_programs_handler(machine, tmp_path, handler, status):
    compile_program("runtime/overwrites.c", tmp_path / "overwrites", "-O2")
    command = f"{LAUNCH} --no-report ./overwrites"
    script = f"({command} broken_pipe {handler} function); echo $?; {command} {handler} function"
    result = machine.run(script, cwd=tmp_path)
    assert result.returncode == status
    assert result.stdout == f"{status}\n", "our message must not raise SIGPIPE"
    assert len(re.findall(r"shstk: victim \(.*was overwritten with", result.stderr)) == 1


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_software_stack_stops_the_same_overwrites(tmp_path, compiler):
    program = compile_soft("runtime/overwrites.c", tmp_path / "soft", "-O2", compiler=compiler)
    for arguments in OVERWRITES:
        command = [need("prlimit"), "--core=0", program, *arguments.split()]
        assert "was overwritten" in run(*command, status=-signal.SIGABRT).stderr

"""The crash report, and the core that follows it."""

import fcntl
import json
import os
import re
import shutil
import signal

import pytest

from support.runtime import compile_linked, compile_soft
from support.tools import BUILD, CROSS, line_of, need, run

SOURCE = "runtime/crashes.c"
RAW = "SHSTK_ENABLE=1 SHSTK_REPORT=1 SHSTK_SYMBOLIZER="
CALLERS = ["inner", "outer", "main"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return compile_linked(SOURCE, tmp_path_factory.mktemp("crashes") / "crashes", "-O1")


@pytest.fixture
def crash(machine, built, tmp_path):
    """Runs the program with a hardware shadow stack. Without `core`, it leaves none."""
    (tmp_path / "crashes").hardlink_to(built)

    def run_there(arguments, settings=RAW, core=False):
        limits = f"ulimit -s 256; {'' if core else 'ulimit -c 0;'}"
        return machine.run(f"{limits} {settings} exec ./crashes {arguments}", cwd=tmp_path)

    return run_there


def functions(text):
    return re.findall(r"^#\d+ +0x\w+ in (\S+)", text, re.M)


def named(report):
    return functions(run(BUILD / "shstk-symbolize", input=report).stdout)


def own(names):
    return [name for name in names if name in CALLERS]


def read_core(folder):
    return json.loads(run(BUILD / "shstk-bt", "--json", folder / "core", status=None).stdout)


@pytest.mark.parametrize(
    ("how", "name", "code", "first"),
    [
        ("null", "SIGSEGV", "SEGV_MAPERR", "null"),
        pytest.param(
            "divide",
            "SIGFPE",
            "FPE_INTDIV",
            "divide",
            marks=pytest.mark.only("x86_64", "on Arm it gives 0"),
        ),
        ("wild_stack", "SIGSEGV", "SEGV_MAPERR", "wild_stack"),
        ("wreck_heap", "SIGSEGV", "SEGV_MAPERR", "null"),
        ("small_alternate_stack", "SIGSEGV", "SEGV_MAPERR", "null"),
        ("handler_passes_on", "SIGSEGV", "SEGV_MAPERR", "null"),
        ("no_descriptors", "SIGSEGV", "SEGV_MAPERR", "null"),
        # The Arm guest has no debug file for libc.
        ("give_up", "SIGABRT", "SI_TKILL", "??" if CROSS else "__pthread_kill_implementation"),
    ],
)
def test_report(crash, how, name, code, first):
    result = crash(how)
    assert result.returncode == 128 + signal.Signals[name]
    assert result.stderr.startswith(f"shstk: fatal signal {name} ({code})")
    names = named(result.stderr)
    assert names[0] == first and own(names) == CALLERS


@pytest.mark.parametrize("how", ["smash", "blocked_smash", "skip_callers", "smash_libc"])
def test_a_real_smash_dies_and_leaves_a_true_core(crash, tmp_path, how):
    result = crash(how, core=True)
    assert result.returncode == 128 + signal.SIGSEGV
    assert "(SEGV_CPERR)" in result.stderr and "was overwritten with" in result.stderr
    assert "by its own means" not in result.stderr
    core = read_core(tmp_path)
    assert core["signal"] == {"name": "SIGSEGV", "code": "SEGV_CPERR"}
    frames = core["threads"][0]["frames"]
    assert own(frame["function"] for frame in frames) == CALLERS
    # The core is that of the crash, not of the handler.
    reported = re.findall(r"\{\{\{bt:\d+:(0x\w+)", result.stderr)
    assert [frame["pc"] for frame in frames if not frame["inlined"]] == reported


def test_a_smash_dies_without_the_report_too(crash, tmp_path):
    result = crash("skip_callers", settings="SHSTK_ENABLE=1", core=True)
    assert "shstk:" not in result.stderr
    core = read_core(tmp_path)
    assert core["signal"]["code"] == "SEGV_CPERR"
    assert core["threads"][0]["frames"][0]["function"] == "skip_callers"


@pytest.mark.parametrize("how", ["switch_stack", "own_jump"])
def test_a_switch_of_stacks_is_not_called_an_overflow(crash, how):
    report = crash(how, settings=f"{RAW} SHSTK_STRICT=1").stderr
    assert "by its own means" in report and "overwritten" not in report


@pytest.mark.parametrize("how", ["recurse", "recurse_in_thread"])
def test_stack_exhaustion(crash, how):
    result = crash(how)
    assert result.returncode == 128 + signal.SIGSEGV
    assert named(result.stderr) == ["recurse"] * 256 and "cut: more than 256" in result.stderr


def test_one_of_several_crashing_threads_reports(crash):
    assert crash("many_threads").stderr.count("fatal signal") == 1


def test_yields_to_the_programs_handler(crash):
    result = crash("own_handler")
    assert (result.returncode, result.stderr) == (signal.SIGSEGV, "")


def test_one_call_and_a_file(crash, tmp_path):
    result = crash("null report.%p", settings="SHSTK_ENABLE=1 CRASH_IN=/")
    assert "shstk:" not in result.stderr
    (report,) = tmp_path.glob("report.*")
    text = report.read_text()
    assert f"of process {report.suffix[1:]}\n" in text
    assert own(functions(text)) == CALLERS and f"crashes.c:{line_of(SOURCE, 'null')}\n" in text


def test_a_file_that_cannot_be_opened(crash):
    report = crash(
        "null /no/such/folder/report", settings="SHSTK_ENABLE=1 SHSTK_SYMBOLIZER="
    ).stderr
    assert "cannot open the report's file" in report and own(named(report)) == CALLERS


@pytest.mark.slow
def test_a_symbolizer_that_hangs_is_stopped(guest, built, tmp_path):
    (tmp_path / "hang").write_text("#!/bin/sh\nexec /bin/sleep 100000\n")
    (tmp_path / "hang").chmod(0o755)
    script = f"ulimit -c 0; SHSTK_ENABLE=1 SHSTK_SYMBOLIZER=./hang exec {built} null -"
    result = guest.run(script, cwd=tmp_path, files=[built])
    assert result.returncode == 128 + signal.SIGSEGV
    assert own(named(result.stderr)) == CALLERS and "pass this report through" in result.stderr


def test_hardware_is_used_where_there_are_both(machine, tmp_path):
    compile_soft(SOURCE, tmp_path / "both", "-O1")
    report = machine.run(f"{RAW} exec ./both smash", cwd=tmp_path).stderr
    assert "(SEGV_CPERR)" in report and "from the hardware shadow stack" in report
    assert read_core(tmp_path)["threads"][0]["shadow_stack"]["kind"] == "hardware"


@pytest.fixture(scope="module")
def soft(tmp_path_factory):
    return compile_soft(SOURCE, tmp_path_factory.mktemp("crashes") / "soft", "-O1")


def run_here(program, how):
    return run(need("prlimit"), "--core=0", program, how, "-", status=None)


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("how", "number", "start"),
    [
        ("smash", signal.SIGABRT, ["smash", *CALLERS]),
        ("wild_stack", signal.SIGSEGV, ["wild_stack", *CALLERS]),
        ("wreck_heap", signal.SIGSEGV, ["null", "wreck_heap", *CALLERS]),
        ("recurse", signal.SIGSEGV, ["recurse"] * 256),
        ("recurse_in_thread", signal.SIGSEGV, ["recurse"] * 256),
    ],
)
def test_report_from_a_software_stack(soft, how, number, start):
    result = run_here(soft, how)
    assert result.returncode == -number and "from the software shadow stack" in result.stderr
    assert functions(result.stderr)[: len(start)] == start


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_report_fills_the_holes_of_a_software_stack(tmp_path, flags):
    program = compile_soft(SOURCE, tmp_path / "soft", "-O1", *flags)
    names = named(run_here(program, "crash_in_callback").stderr.split("with names")[0])
    assert names[names.index("abort_comparing") - 1].endswith("abort")
    assert names[names.index("crash_in_callback") + 1 :][: len(CALLERS)] == CALLERS
    assert any("qsort" in name for name in names)


@pytest.mark.kernel
@pytest.mark.parametrize("how", ["delete_program", "move_code"])
def test_the_program_keeps_its_names(soft, tmp_path, how):
    report = run_here(shutil.copy(soft, tmp_path), how).stderr
    assert functions(report)[:5] == ["null", how, *CALLERS]


@pytest.mark.kernel
def test_report_has_the_function_whose_canary_failed(tmp_path):
    program = compile_soft(SOURCE, tmp_path / "soft", "-O2", "-fstack-protector-all")
    names = functions(run_here(program, "smash").stderr)
    assert names[names.index("smash") - 1 :][:5] == ["__stack_chk_fail", "smash", *CALLERS]


@pytest.mark.kernel
def test_report_without_a_shadow_stack(built):
    report = run_here(built, "null").stderr
    assert "has no shadow stack" in report and functions(report) == ["null"]


@pytest.mark.native
def test_a_full_pipe_does_not_keep_the_process_alive(built):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    command = [need("prlimit"), "--core=0", built, "null", "-"]
    run(*command, status=-signal.SIGSEGV, capture_output=False, stderr=writer)
    os.close(reader)
    os.close(writer)

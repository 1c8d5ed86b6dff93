"""The extension on live inferiors. Each test makes one run of GDB, since the emulator is slow."""

import re

import pytest

from support.crashes import (
    NEEDS_SLOT_ABOVE,
    TEXT_OVERFLOW,
    compile_scenarios,
    has_slots_below_locals,
    marked_lines,
)
from support.debugger import debug, debug_on
from support.runtime import compile_linked
from support.tools import BUILD, LOADER, compile_program, need
from support.traces import assert_chain, functions, own_frames, parse_report, trace


def assert_smash_is_understood(shown, kind):
    _, stop, report, _, variables, before, _, after = shown
    (line,) = (line for line in stop.splitlines() if "info shstk-bt" in line)
    assert TEXT_OVERFLOW[0] in line
    (thread,) = parse_report(report)["threads"]
    assert functions(own_frames(thread["frames"])) == TEXT_OVERFLOW
    assert (thread["shadow_stack"]["kind"], thread["complete"], thread["crashed"]) == (
        kind,
        True,
        True,
    )
    assert thread["check"]["suspect"]["variable"] == "name"
    assert variables.endswith("order_number = 4711\n")
    assert before == after


SMASH = [
    "run text_overflow",
    "info shstk-bt -json",
    "set shstk-unwind on",
    "frame apply 3 -q -s info locals -q order_number",
    "x/8gx $sp",
    "set shstk-unwind off",
    "x/8gx $sp",
]


def test_a_smash_with_a_hardware_shadow_stack(gdb, machine, tmp_path):
    compile_scenarios("gcc-O0", tmp_path / "crash")
    commands = [*SMASH, "set confirm off", "run other_thread", "info shstk-bt -all -json"]
    shown = debug_on(machine, tmp_path, gdb, commands, "crash")
    assert_smash_is_understood(shown[:-3], "hardware")
    first, second = parse_report(shown[-1])["threads"]
    assert_chain(first["frames"], "crash_here other_thread main")
    assert_chain(second["frames"], "await_message receiver")


@pytest.mark.native
def test_a_smash_with_a_software_shadow_stack(gdb, tmp_path):
    shown = debug(gdb, SMASH, compile_scenarios("soft-O0", tmp_path / "crash"))
    assert_smash_is_understood(shown, "software")


@NEEDS_SLOT_ABOVE
def test_stepping_with_the_unwinder_on(gdb, tmp_path):
    program = compile_scenarios("soft-O0", tmp_path / "crash")
    commands = [
        f"break overflows.c:{marked_lines()['number_rows'][1] - 1}",
        "run counter_overflow",
        "next",
        "bt",
        "next",
        "bt",
    ]
    shown = debug(gdb, commands, program, before=["set shstk-unwind on"])
    assert "covers" not in shown[2]
    assert "covers frame #0 (number_rows)" in shown[3]
    assert re.findall(r"(\w+) \(", shown[4]) == ["number_rows", "counter_overflow", "main"]
    assert re.findall(r"(\w+) \(", shown[6])[1:] == ["number_rows", "counter_overflow", "main"]


def test_over_gdbserver(machine, tmp_path):
    compile_scenarios("gcc-O2", tmp_path / "crash")
    server = f"target remote | {need('gdbserver')} --no-startup-with-shell - ./crash decoys"
    commands = ["python print(gdb.VERSION)", server, "continue", "info shstk-bt -json"]
    shown = debug_on(machine, tmp_path, "gdb", commands, "crash", before=["set sysroot /"])
    (thread,) = parse_report(shown[-1])["threads"]
    assert_chain(thread["frames"], "crash_here callback decoys main")
    assert thread["shadow_stack"]["kind"] == "hardware"
    # Only from version 17 does gdbserver pass the pointer on.
    if int(shown[1].partition(".")[0]) < 17:
        assert (thread["shadow_stack"]["pointer"], thread["complete"]) == (None, False)
        assert "the depth is inferred" in thread["incomplete_reason"]
    else:
        assert thread["complete"]


def test_a_newer_gcore_saves_the_pointer(gdb18, machine, tmp_path):
    compile_scenarios("gcc-O2", tmp_path / "crash")
    debug_on(machine, tmp_path, gdb18, ["run zero_overflow", "gcore saved"], "crash")
    (thread,) = trace(tmp_path / "saved", status=0)["threads"]
    inner = "reset_tables?" if has_slots_below_locals("gcc") else "clear_table? reset_tables"
    assert_chain(thread["frames"], f"{inner} zero_overflow main")


def test_continuing_from_a_breakpoint_on_a_call(gdb, machine, tmp_path):
    compile_linked("bt/breakpoint_on_call.c", tmp_path / "program", "-O2")
    commands = ["python print(gdb.VERSION)", "break *the_call", "ignore 1 1", "run", "continue"]
    shown = debug_on(machine, tmp_path, gdb, commands, "program")
    assert "exited normally" in shown[-1]
    is_old = int(shown[1].partition(".")[0]) < 17
    assert "".join(shown).count("displaced stepping is now off") == is_old


def test_the_loaders_fault_passes_quietly_and_a_real_one_does_not(gdb, machine, tmp_path):
    compile_program("bt/failing_dlopen.c", tmp_path / "program", "-O2")
    commands = ["run", "info shstk-bt -json", "info signals SIGSEGV"]
    _, ran, report, handling = debug_on(
        machine, tmp_path, gdb, commands, "--args", BUILD / "shstk-run", "./program"
    )
    assert ran.count("received signal SIGSEGV") == 1
    assert "info shstk-bt" not in ran
    (thread,) = parse_report(report)["threads"]
    assert thread["shadow_stack"]["kind"] == "hardware"
    assert functions(thread["frames"])[0] == "main"
    assert handling.split()[-5:-2] == ["Yes"] * 3


def assert_stopped_at_the_crash(ran, report):
    assert ran.count("received signal SIGSEGV") == 1
    assert parse_report(report)["cause"]["instruction"]["function"] == "main"


def test_a_crash_stops_gdb_while_another_thread_fails_to_load(machine, tmp_path):
    compile_linked("causes/loader_failures.c", tmp_path / "program", "-O2", "-Wl,--no-as-needed")
    commands = ["run thread", "info shstk-bt -json", "run exec", "info shstk-bt -json"]
    before = ["set environment SHSTK_ENABLE 1", "set confirm off", "set disable-randomization off"]
    shown = debug_on(machine, tmp_path, "gdb", commands, "program", before=before)
    assert_stopped_at_the_crash(*shown[1:3])
    assert_stopped_at_the_crash(*shown[3:5])
    assert parse_report(shown[4])["threads"][0]["shadow_stack"]["kind"] == "hardware"


def test_a_crash_stops_gdb_on_a_glibc_whose_loader_raises_no_fault(machine, cet_glibc, tmp_path):
    libraries = cet_glibc / "lib64"
    flags = [f"-Wl,--no-as-needed,-rpath,{libraries},--disable-new-dtags,-I,{libraries}/{LOADER}"]
    compile_linked("causes/loader_failures.c", tmp_path / "program", "-O2", *flags)
    commands, before = ["run", "info shstk-bt -json"], ["set environment SHSTK_ENABLE 1"]
    _, ran, report = debug_on(machine, tmp_path, "gdb", commands, "program", before=before)
    assert_stopped_at_the_crash(ran, report)
    (thread,) = parse_report(report)["threads"]
    assert thread["shadow_stack"]["kind"] == "hardware"
    assert thread["frames"][1]["module"].startswith(str(cet_glibc))

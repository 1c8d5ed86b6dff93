"""How frames that were recovered with no shadow stack are shown, and repaired."""

import re

import pytest

from support.cores import Core
from support.crashes import NEEDS_SLOT_ABOVE, dump_here
from support.tools import compile_program, need, run
from support.traces import SHSTK_BT, functions, refusal, text, trace

DEMO_CHAIN = ["parse_name", "parse_line", "load_config", "main"]


def gdb_chain(program, core):
    command = [need("gdb"), "-nx", "-batch", "-iex", "set debug-file-directory", program, core]
    shown = run(*command, "-ex", "echo @@", "-ex", "bt").stdout.partition("@@")[2]
    return re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+|\?\?) \(", shown, re.M)


@NEEDS_SLOT_ABOVE
def test_the_plain_report_has_the_findings(unshadowed):
    shown = text(unshadowed("demo").core, status=1)
    assert re.search(r"^#1 .* parse_line at \S+:13 \(deduced\)$", shown, re.M)
    assert re.search(r"^Unverified trace: .* up to the damage, and then from", shown, re.M)
    assert re.search(r"^Stack damaged: .*\nOverwritten: .*\n.*\|A{16}\|$", shown, re.M)
    assert "Suspect: name (char[16]" in shown
    assert "next time" in shown
    assert "Expected" not in shown


@NEEDS_SLOT_ABOVE
@pytest.mark.parametrize("filling", ["text", "noise"])
def test_a_wiped_buffer_right_under_another_is_a_suspect(filling, tmp_path):
    program = compile_program("bt/wiped.c", tmp_path / "wiped", "-O0", "-fno-stack-protector")
    core = dump_here(program, tmp_path / "core", filling).core
    check = trace(core, status=1)["threads"][0]["check"]
    suspects = [check["suspect"], *check["other_suspects"]]
    assert sorted(each["variable"] for each in suspects) == ["first", "second"]


def test_the_table_claims_nothing_uncertain(unshadowed):
    shown = text("--check", unshadowed("several_calls").core, status=3)
    assert re.search(r"call_twice at \S+\.c \(deduced; one of 2 possible calls\)", shown)
    assert re.search(r"return address +0x\w+ +\? +0x4141", shown)
    assert "intact" not in shown.replace(str(unshadowed("several_calls").program), "")


@NEEDS_SLOT_ABOVE
def test_the_overwritten_bytes_are_those_of_the_core(unshadowed):
    core = unshadowed("demo").core
    check = trace(core, status=1)["threads"][0]["check"]
    start, data = int(check["overwritten"]["address"], 16), check["overwritten"]["bytes"]
    assert start == int(check["suspect"]["address"], 16) + 16
    assert len(data) == 2 * min(check["overwritten"]["size"], 256)
    assert data.startswith("41" * 88 + "00")
    assert bytes.fromhex(data)[88:96] == Core.read(core).word(start + 88).to_bytes(8, "little")


def test_several_calls(unshadowed):
    (thread,) = trace(unshadowed("several_calls").core, status=1)["threads"]
    frame = thread["frames"][1]
    assert (frame["source"], frame["line"], len(frame["other_pcs"])) == ("deduced", None, 1)
    (slot,) = (each for each in thread["check"]["damage"] if each["kind"] == "return-address")
    assert slot["expected"] is None


@NEEDS_SLOT_ABOVE
def test_a_gap_has_a_size_and_possible_callers(unshadowed):
    core = unshadowed("two_callers").core
    (thread,) = trace(core, status=1)["threads"]
    assert [frame["gap_bytes"] for frame in thread["frames"] if frame["gap_before"]] == [16]
    assert sorted(functions(thread["candidates"])) == ["left", "right"]
    shown = text(core, status=1)
    assert "missing here: 16 bytes of stack" in shown
    assert re.search(r"^Possible callers.*\n\?0 .*:\d+\n\?1 .*:\d+$", shown, re.M)


@NEEDS_SLOT_ABOVE
def test_a_whole_repair(unshadowed, tmp_path):
    crash = unshadowed("demo")
    trace("--repair", tmp_path / "copy", crash.core, status=0)
    assert gdb_chain(crash.program, tmp_path / "copy") == DEMO_CHAIN


@NEEDS_SLOT_ABOVE
def test_a_repair_writes_no_guess(unshadowed, tmp_path):
    core = unshadowed("several_calls").core
    result = run(SHSTK_BT, "--repair", tmp_path / "copy", core, status=1)
    assert "no return address was written for frame #0 (smash_for_twice)" in result.stderr
    assert "return address at" not in result.stdout
    message = refusal("--repair", tmp_path / "none", unshadowed("two_callers").core)
    assert "#0 (smash_for_either)" in message
    assert "no copy was written" in message


def test_a_repair_after_a_wild_return_starts_at_the_caller(unshadowed, tmp_path):
    crash = unshadowed("wild_return")
    assert "the function that returned" in text(crash.core, status=1)
    report = trace("--repair", tmp_path / "copy", crash.core, status=1)
    assert "before frame #1 (call_once)" in report["warnings"][-1]
    assert gdb_chain(crash.program, tmp_path / "copy") == ["call_once", "main"]

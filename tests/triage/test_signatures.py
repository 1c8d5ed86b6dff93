"""One bug has one signature, and another has another."""

import re

import pytest

from support.bugs import BUILDS, build_bugs, crash, smash_signature
from support.crashes import has_slots_below_locals
from support.tools import compile_program, need, run
from support.traces import text, trace

SIGNATURES = {
    "null": "bad-access in store < look_up < main",
    "caught": "bad-access in store < look_up < main",
    "libc": "bad-access in copy_in_libc < main",
    "assert": "assertion in validate < main",
    "free": "abort-message in release_twice < main",
    "recurse": "stack-exhausted in expression, term",
}


def signature(core):
    return trace("-n1", core)["signature"]


@pytest.mark.parametrize("build", ["soft-O0", "soft-clang", "soft-static", "plain-O2"])
def test_across_inputs_and_builds(build, dump, tmp_path):
    program = build_bugs(build, tmp_path)
    found = {
        (bug, signature(crash(dump, program, bug, length)))
        for bug in SIGNATURES
        for length in (17, 183)
    }
    assert found == set(SIGNATURES.items())


@pytest.mark.parametrize("build", [name for name in BUILDS if name != "plain-O2"])
def test_smashes_of_one_buffer_whatever_they_wrote(build, dump, tmp_path):
    program = build_bugs(build, tmp_path)
    inputs = [(96, 0x41), (120, 0), (200, 0xFF), (400, 0x7F)]
    found = {signature(crash(dump, program, "name", *each)) for each in inputs}
    assert found == {smash_signature(build, "read_name")}
    assert signature(crash(dump, program, "title")) == smash_signature(build, "read_title")


def test_on_a_hardware_shadow_stack(crashes):
    assert signature(crashes("text_overflow", "gcc-frames").core) == "stack-smash in read_name"


def test_with_no_names_it_has_the_functions_offsets(dump, tmp_path):
    program = build_bugs("soft-O2", tmp_path)
    symbols = run(need("nm"), program).stdout
    run(need("strip"), program)

    def place(name):
        return "bugs+0x" + re.search(rf"^0*(\w+) [tT] {name}\b", symbols, re.M)[1]

    found = {signature(crash(dump, program, "null", length)) for length in (1, 4)}
    assert found == {f"bad-access in {place('look_up')} < {place('main')} < {place('_start')}"}
    owner = "parse" if has_slots_below_locals("gcc") else "read_name"
    assert signature(crash(dump, program, "name")) == f"stack-smash in {place(owner)}"


def test_text_has_it_and_another_threads_report_does_not(crashes):
    core = crashes("other_thread", "soft-O2").core
    report = trace(core)
    assert f"\nSignature: {report['signature']}\n" in text(core)
    assert trace("-t", str(report["threads"][1]["tid"]), core)["signature"] is None


def test_a_programs_own_functions_are_not_taken_for_the_systems(dump, tmp_path):
    program = compile_program("triage/lookalikes.cc", tmp_path / "lookalikes", "-O0", "-static")
    signature = trace(dump(program))["signature"]
    assert signature.startswith("bad-access in malloc_wrapper < __parse < std::byte pick<int>(int)")

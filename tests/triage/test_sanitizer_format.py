"""--format=sanitizer, read as the parsers of fuzzing tools read AddressSanitizer's reports."""

import os
import re
import subprocess
from dataclasses import dataclass

import pytest

from support.bugs import SOURCE, build_bugs, crash
from support.tools import compile_program, line_of, run
from support.traces import SHSTK_BT, trace

HEADING = r"==\d+==ERROR: ShadowStackSanitizer: (\S+) on (?:unknown )?address (0x[0-9a-f]+) .*"
FRAME = r"    #(\d+) 0x[0-9a-f]+ (?:in (.+) )?(\S+:\d+|\(.+\+0x[0-9a-f]+\)|\(<unknown module>\))"


@dataclass
class Parsed:
    kind: str
    address: int
    access: str | None
    functions: list
    places: list


def report(*arguments):
    return run(SHSTK_BT, "--format=sanitizer", *arguments, status=None).stdout


def parse(text):
    lines = text.splitlines()
    kind, address = re.fullmatch(HEADING, lines[0]).groups()
    assert lines[-1].startswith(f"SUMMARY: ShadowStackSanitizer: {kind} ")
    first = next(i for i, line in enumerate(lines) if " #0 " in line)
    frames = [re.fullmatch(FRAME, line).groups() for line in lines[first : lines.index("")]]
    numbers, functions, places = map(list, zip(*frames, strict=True))
    assert numbers == [str(i) for i in range(len(frames))]
    assert len(re.findall(r"^\s*#\d", text, re.M)) == len(frames)  # and nowhere else
    access = re.search("READ|WRITE", lines[1])
    return Parsed(kind, int(address, 16), access and access[0], functions, places)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build_bugs("soft-protected", tmp_path_factory.mktemp("bugs"))


@pytest.mark.parametrize(
    ("bug", "kind", "access", "state"),
    [
        ("name", "stack-buffer-overflow", "WRITE", ["read_name", "parse", "main"]),
        ("null", "SEGV", "WRITE", ["store", "look_up", "main"]),
        ("caught", "SEGV", "WRITE", ["store", "look_up", "main"]),
        ("assert", "ABRT", None, ["validate", "main"]),
        ("free", "ABRT", None, ["release_twice", "main"]),
        ("recurse", "stack-overflow", None, ["expression", "term", "expression"]),
    ],
)
def test_one_bug_has_one_kind_and_one_state(bug, kind, access, state, program, dump):
    for length in (96, 183):
        parsed = parse(report(crash(dump, program, bug, length)))
        assert (parsed.kind, parsed.access, parsed.functions[: len(state)]) == (kind, access, state)


def test_addresses_and_lines(program, dump):
    core = crash(dump, program, "null")
    parsed = parse(report(core))
    assert parsed.address == int(trace(core)["cause"]["address"], 16)
    assert parsed.places[0].endswith(f"/bugs.c:{line_of(SOURCE, 'store')}")
    assert parse(report("--ignore=store", "-n1", core)).functions == ["look_up"]
    core = crash(dump, program, "name")
    overwritten = trace(core)["threads"][0]["check"]["overwritten"]
    assert parse(report(core)).address == int(overwritten["address"], 16)


def test_a_fortified_call_starts_at_the_buffers_function(dump, tmp_path):
    flags = ["-O2", "-D_FORTIFY_SOURCE=2"]
    program = compile_program("triage/fortified.c", tmp_path / "fortified", *flags)
    parsed = parse(report(dump(program, "of_the_caller", 200)))
    assert (parsed.kind, parsed.access) == ("stack-buffer-overflow", "WRITE")
    assert parsed.functions[:3] == ["of_the_caller", "dispatch", "main"]


def test_the_numbered_frames_end_at_a_gap(dump, tmp_path):
    core = crash(dump, build_bugs("plain-protected", tmp_path), "name", 20_000)
    (thread,) = trace(core)["threads"]
    assert not thread["complete"]
    text = report(core)
    known = [frame["function"] for frame in thread["frames"]]
    assert parse(text).functions == known[known.index("read_name") :]
    assert "The outermost callers are lost." in text


def test_a_message_cannot_pass_for_the_report(dump, tmp_path):
    program = compile_program("triage/throws.cc", tmp_path / "throws", "-pthread")
    text = report(dump(program, "standard", "\n    #0 0x1 in forged a.c:1\n\x1b"))
    assert parse(text).functions[:2] == ["fail()", "main"]
    assert text.endswith("runtime_error; \\x0a    #0 0x1 in forged a.c:1\\x0a\\x1b\n")


def test_groups_have_a_report_each(program, dump):
    cores = [crash(dump, program, bug) for bug in ("name", "null")]
    text = report("--group", *cores)
    assert sorted(kind for kind, _ in re.findall(HEADING, text)) == [
        "SEGV",
        "stack-buffer-overflow",
    ]


@pytest.mark.native
def test_a_process_that_has_not_crashed_is_no_error():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), b"x")
        assert process.stdout.read(1) == b"x"
        text = report("-p", str(process.pid))
    assert text.startswith(f"=={process.pid}==Thread T{process.pid} has not crashed\n    #0 0x")
    assert "ERROR" not in text


@pytest.mark.parametrize("options", ["--format=xml", "--json", "-p1 --sample=1"])
def test_wrong_usage(options):
    operands = [] if "-p1" in options else ["core"]
    result = run(SHSTK_BT, "--format=sanitizer", *options.split(), *operands, status=64)
    assert "--format" in result.stderr

"""shstk-symbolize as a command: options, statuses, terminals and pipes."""

import json
import os
import re
import subprocess

import pytest

from support.symbols import SOURCES, SYMBOLIZE, build, inlined_chain, read_line
from support.tools import ROOT, run


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build("calls.c", tmp_path_factory.mktemp("command") / "calls")


def test_addresses_as_arguments(program):
    address = program.call("inlined")
    output = run(SYMBOLIZE, "-e", program.path, hex(address), f"{address:X}", "0").stdout
    calls = [f" in {name} at {SOURCES}/calls.c:{line}" for name, line in inlined_chain()]
    assert output.splitlines() == [hex(address) + ", inlined".join(calls)] * 2 + ["0x0 in ??"]


def test_coprocess(program):
    command = [SYMBOLIZE, "-e", program.path, "--json"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    address = hex(program.call("main"))
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        for question, expected in [
            (f"\ufeff{address}\r\n", address),
            ("0x12 34\n", None),
            ("1" * 200_000 + "\n", None),
            (f"\n  {address}\t\n", address),
        ]:
            process.stdin.write(question.encode())
            answer = json.loads(read_line(process))
            assert answer["address"] == expected
            assert [frame["function"] for frame in answer["frames"]] == ["main"] * bool(expected)
        _, diagnostics = process.communicate()
    assert process.returncode == 1
    assert b"line 2: '0x12 34' is not a hexadecimal address" in diagnostics


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("--frob", "unknown option --frob"),
        ("-xe file", "unknown option -x"),
        ("-e", "-e needs a value"),
        ("--json", "--json needs -e"),
        ("--exact", "--exact needs --maps"),
        ("one two", "expected one log"),
        ("-e file main", "'main' is not a hexadecimal address"),
        ("-e file --maps maps", "--maps is for a log"),
        ("--color=maybe", "auto, always or never"),
    ],
)
def test_wrong_usage(arguments, complaint):
    result = run(SYMBOLIZE, *arguments.split(), status=64)
    assert complaint in result.stderr and "--help" in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("nothing", "cannot read nothing: No such file"),
        (".", "Is a directory"),
        ("--maps nothing", "cannot read nothing"),
        ("--sysroot nothing", "not a directory"),
        ("-e nothing 1", "nothing is missing"),
        ("-e fifo 1", "fifo is not a regular file"),
        ("-e probe.o 1", "is an object file"),
    ],
)
def test_input_that_cannot_be_read(arguments, complaint, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    run("gcc", "-D_GNU_SOURCE", "-c", SOURCES / "probe.c", cwd=tmp_path)
    assert complaint in run(SYMBOLIZE, *arguments.split(), cwd=tmp_path, status=2).stderr


def run_into(output, *arguments, **options):
    streams = {"capture_output": False, "stdout": output, "stderr": subprocess.PIPE}
    return run(SYMBOLIZE, *arguments, **streams, **options)


def test_full_disk(program):
    with open("/dev/full", "w") as full:
        for arguments in [["--help"], ["-e", program.path, "1"], ["/dev/zero"], [__file__]]:
            assert "No space left" in run_into(full, *arguments, status=2).stderr


def test_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert not run_into(pipe, "/dev/zero", status=2).stderr


def test_log_is_not_appended_to_itself(tmp_path):
    log = tmp_path / "log"
    log.write_text("line\n")
    with log.open("a") as output:
        assert "also the output" in run_into(output, log, status=2).stderr
    assert log.read_text() == "line\n"


@pytest.mark.parametrize(
    ("settings", "options", "colored"),
    [
        ({}, [], True),
        ({"NO_COLOR": "1"}, [], False),
        ({"TERM": "dumb"}, [], False),
        ({}, ["--color=never"], False),
        ({}, ["--json"], False),
        ({"NO_COLOR": "1"}, ["--color=always"], True),
    ],
)
def test_color_on_a_terminal(program, settings, options, colored):
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **settings}
    near, far = os.openpty()
    with open(near, "rb", buffering=0) as screen, open(far, "w") as terminal:
        run_into(terminal, "-e", program.path, *options, hex(program.call("main")), env=environment)
        shown = screen.readline()
    assert b"main" in shown
    assert (b"\x1b[" in shown) == colored


def test_help_and_manual_list_the_same_options():
    manual = (ROOT / "docs/man/shstk-symbolize.1").read_text().replace("\\-", "-")
    options = set(re.findall(r"--[a-z-]+", run(SYMBOLIZE, "--help").stdout))
    assert options == set(re.findall(r"--[a-z-]+", manual.split(".SH OPTIONS")[1].split(".SH")[0]))
    assert re.fullmatch(r"shstk-symbolize \d+\.\d+\.\d+\n", run(SYMBOLIZE, "--version").stdout)


@pytest.mark.native
def test_build_without_libbfd(tmp_path):
    tool = tmp_path / "shstk-symbolize"
    clean = {name: os.environ[name] for name in ["PATH", "DEBUGINFOD_URLS"]}
    run("make", "-j2", "-C", ROOT, f"BUILD={tmp_path}", "WITH_BFD=0", "CFLAGS=", tool, env=clean)
    assert "bfd" not in run("readelf", "-d", tool).stdout
    program = build("names.cc", tmp_path / "names")
    output = run(tool, "-e", program.path, hex(program.call("method"))).stdout
    assert re.findall(r" in (\S+) at", output) == ["shop::Basket::weigh", "shop::Basket::pay"]

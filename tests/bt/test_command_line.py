"""Options, the text report, and what happens to output."""

import os
import pty
import re
import subprocess

import pytest

from support.crashes import marked_lines
from support.runtime import compile_linked
from support.tools import compile_program, run
from support.traces import SHSTK_BT, functions, refusal, text, trace


def test_help_and_version():
    assert "Examples:" in text("--help")
    assert re.fullmatch(r"shstk-bt \d+\.\d+\.\d+\n", text("--version"))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("", "give a core file"),
        ("a b", "give one core file"),
        ("-p 1 core", "not both"),
        ("-p one", "whole number"),
        ("-n 0 core", "whole number"),
        ("core -t", "-t needs a value"),
        ("--nonsense core", "no option --nonsense"),
        ("-Z core", "no option -Z"),
        ("--color red core", "auto, always or never"),
        ("--repair out -p 1", "needs a core"),
    ],
)
def test_wrong_usage(arguments, complaint):
    assert complaint in refusal(*arguments.split(), status=64)


def test_wrong_paths_and_threads(crashes):
    core = crashes("decoys").core
    assert "--sysroot /nonexistent" in refusal("--sysroot", "/nonexistent", core)
    assert "not a regular file" in refusal("-e", "/", core)
    assert "no thread 1;" in refusal("-t", "1", core)


def test_one_thread_and_a_limit(crashes):
    core = crashes("other_thread").core
    second = trace(core)["threads"][1]
    (thread,) = trace("-t", str(second["tid"]), "-n", "2", core, status=0)["threads"]
    assert thread["frames"] == second["frames"][:2]
    assert thread["frames_omitted"] == len(second["frames"]) - 2
    shown = text("-t", str(second["tid"]), "-n", "2", core)
    assert re.findall(r"^#\d+", shown, re.M) == ["#0", "#1"]
    assert f"... and {thread['frames_omitted']} more" in shown


def test_the_signal(crashes):
    assert trace(crashes("exploit").core)["signal"] == {"name": "SIGSEGV", "code": "SEGV_CPERR"}
    assert "SIGSEGV (SEGV_MAPERR) at address 0x0" in text(crashes("decoys").core)


def test_tracers_are_mentioned_where_the_slot_holds_code(crashes):
    assert "uretprobes" in text(crashes("exploit").core)
    assert "uretprobes" not in text(crashes("text_overflow").core)


def test_mutual_recursion_is_folded(crashes):
    shown = text(crashes("mutual_recursion").core)
    assert re.findall(r"^(#\d+) +\w+ in (\w+)", shown, re.M) == [
        *(("#0", "crash_here"), ("#1", "ping"), ("#2", "pong"), ("#3", "ping")),
        *(("#1002", "mutual_recursion"), ("#1003", "main")),
    ]
    assert "... #4 to #1001 repeat #2 to #3, 499 more times" in shown


def test_plain_recursion_is_folded_in_every_table(crashes):
    assert len(text("--check", "--compare", crashes("exhaustion").core).splitlines()) < 45


def test_inlined_calls(crashes):
    core = crashes("inlined_overflow").core
    inner, outer = trace(core)["threads"][0]["frames"][1:3]
    assert (inner["inlined"], outer["inlined"], inner["pc"]) == (True, False, outer["pc"])
    assert re.search(r"^#1 .* in inlined_owner at .*\[inlined\]", text(core), re.M)


def test_the_table_of_slots(crashes):
    core = crashes("zero_overflow", "gcc-O0").core
    assert "Expected" not in text(core)
    shown = text("--check", core, status=3)
    for slot in trace(core)["threads"][0]["check"]["damage"]:
        assert (
            "  ".join(f"{int(slot[key], 16):#018x}" for key in ("slot", "expected", "found"))
            in shown
        )


def test_source_lines(crashes):
    shown = text("--source=1", crashes("one_byte").core).splitlines()
    line = marked_lines()["one_byte"][1]
    at = shown.index(f"    > {line:5}    flip_bit(); // @one_byte")
    assert [int(shown[at + step].split()[0]) for step in (-1, 1)] == [line - 1, line + 1]


def on_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    subprocess.run([SHSTK_BT, *arguments], stdout=theirs, env=inherited | environment, check=True)
    shown = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    return shown


def test_colour(crashes):
    core = crashes("decoys").core
    assert b"\x1b[33mmain\x1b[m" in on_terminal(core, TERM="xterm")
    assert b"\x1b" not in on_terminal(core, TERM="xterm", NO_COLOR="1")
    assert b"\x1b" not in on_terminal(core, TERM="dumb")
    assert "\x1b" not in text(core)
    assert re.sub(r"\x1b\[\d*m", "", text("--color=always", core)) == text(core)


@pytest.mark.parametrize("form", [[], ["--json"], ["--help"]])
def test_lost_output_is_an_error(crashes, form):
    command = [SHSTK_BT, *form, crashes("decoys").core]
    reading, writing = os.pipe()
    os.close(reading)
    with open("/dev/full", "w") as full, open(writing, "w") as closed:
        for stdout, cause in (full, "No space left"), (closed, "Broken pipe"):
            result = run(
                *command, status=2, capture_output=False, stdout=stdout, stderr=subprocess.PIPE
            )
            assert cause in result.stderr


def test_an_output_file_must_be_new(crashes, tmp_path):
    core = crashes("decoys").core
    assert text("-o", tmp_path / "report", core) == ""
    assert (tmp_path / "report").read_text() == text(core)
    assert "File exists" in refusal("-o", tmp_path / "report", core)


def test_cxx_names_through_a_dlopened_library(machine, tmp_path):
    flags = ["-O2", "-fuse-ld=lld", "-shared", "-fPIC", "-DLIBRARY"]
    compile_program("bt/plugin.cc", tmp_path / "libplugin.so", *flags, compiler="clang++")
    compile_linked("bt/plugin.cc", tmp_path / "host", "-O2")
    machine.run("./host", cwd=tmp_path)
    frames = trace(tmp_path / "core", status=0)["threads"][0]["frames"]
    assert functions(frames[:3]) == ["shop::Cart<int>::add(int)", "plugin_entry", "main"]
    assert [os.path.basename(f["module"]) for f in frames[:3]] == ["host", "libplugin.so", "host"]

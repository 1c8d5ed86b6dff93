"""Real JIT compilers. The truth is each one's own account of its calls, or its source's."""

import re
import subprocess
from pathlib import Path

import pytest

from support.tools import PROGRAMS, compile_program, need, run
from support.traces import functions, trace

CALLS = ["innermost", "middle", "outermost", "main"]

pytestmark = pytest.mark.native


def start(folder, *command):
    """A script for the `dump` fixture, which keeps the output."""
    script = folder / "start"
    script.write_text(f"#!/bin/sh\nexec {' '.join(map(str, command))} >output\n")
    script.chmod(0o755)
    return script


def has_gap(frames):
    return any(frame["gap_before"] for frame in frames)


def test_pcre2(dump, tmp_path):
    program = compile_program("jit/callout.c", tmp_path / "callout", "-O2", "-lpcre2-8")
    frames = trace(dump(program))["threads"][0]["frames"]
    names = functions(frames)
    chain = ["on_callout", None, None, "pcre2_jit_match_8", "pcre2_match_8", "match", "main"]
    first = names.index("on_callout")
    names[first + 2] = None  # it is a static function, and named only by a debug file
    assert names[first : first + len(chain)] == chain
    assert not frames[first + 1]["module"] and not has_gap(frames)


def test_luajit(dump, tmp_path):
    """With its compiler off, the same calls can be unwound by the interpreter's CFI."""

    def frames_with(option):
        script = start(tmp_path, need("luajit"), option, PROGRAMS / "jit/traced.lua")
        return trace(dump(script))["threads"][0]["frames"]

    truth, frames = frames_with("-joff"), frames_with("-jon")
    (generated,) = (i for i, frame in enumerate(frames) if not frame["module"])
    beyond = [frame["offset"] for frame in frames[generated + 1 :]]
    assert beyond == [frame["offset"] for frame in truth[-len(beyond) :]]
    assert "main" in functions(frames) and frames[generated + 1]["gap_before"]


@pytest.mark.slow
def test_node(dump, tmp_path):
    flags = ["--perf-basic-prof", "--interpreted-frames-native-stack", "--no-opt"]
    core = dump(start(tmp_path, need("node"), *flags, PROGRAMS / "jit/nested.js"))
    thread = trace(core)["threads"][0]
    Path(f"/tmp/perf-{thread['tid']}.map").unlink()
    truth = re.findall(r"^    at .*?([^ (]+):\d+:\d+\)?$", (tmp_path / "output").read_text(), re.M)
    names = [frame["function"] for frame in thread["frames"] if not frame["module"]]
    assert [re.search(r"(\S+?):\d+(:\d+)?$", name)[1] for name in names] == truth
    assert [re.search(r"[~^*](\w+)", name)[1] for name in names[:3]] == CALLS[:3]
    assert thread["frames"][-1]["function"] == "_start" and not has_gap(thread["frames"])


@pytest.mark.slow
@pytest.mark.parametrize("option", ["-XX:+PreserveFramePointer", "-XX:-PreserveFramePointer"])
def test_java(tmp_path, option):
    run(need("javac"), "-d", tmp_path, PROGRAMS / "jit/Nested.java")
    command = [need("java"), "-Xmx32m", "-Xbatch", "-XX:-Inline", option, "-cp", tmp_path, "Nested"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as java:
        assert [line.strip() for line in iter(java.stdout.readline, "ready\n")] == CALLS
        run(need("jcmd"), str(java.pid), "Compiler.perfmap")
        threads = trace("-p", str(java.pid))["threads"]
        Path(f"/tmp/perf-{java.pid}.map").unlink()
    (frames,) = (each["frames"] for each in threads if "readBytes" in functions(each["frames"]))
    compiled = re.findall(r"Nested\.(\w+)", " ".join(filter(None, functions(frames))))
    assert compiled == [call for call in CALLS if call in compiled]
    assert {"middle", "outermost"} <= set(compiled) or "-Preserve" in option
    assert "start_thread" in functions(frames)

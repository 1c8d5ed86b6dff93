"""Frames that a debugger gets through by CFI, though they are not as a C compiler's usually are."""

import os

import pytest

from support.debugger import debug
from support.tools import PROGRAMS, compile_program, line_of, need, run
from support.traces import all_frames, functions, trace

GO_SOURCE = "bt/made_up_calls.go"
GO_CALLERS = ["main.work", "main.main", "runtime.main", "runtime.goexit"]


@pytest.fixture(scope="module")
def go_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    environment = {**os.environ, "GOCACHE": str(folder / "cache"), "CGO_ENABLED": "0"}
    run(need("go"), "build", "-o", folder / "program", PROGRAMS / GO_SOURCE, env=environment)
    return folder / "program"


@pytest.mark.native
def test_the_call_that_go_makes_up_after_a_fault(dump, go_program, monkeypatch):
    monkeypatch.setenv("GOTRACEBACK", "crash")
    core = dump(go_program)
    frames = all_frames(trace(core))[0]
    assert functions(frames)[-6:] == ["runtime.sigpanic", "main.store", *GO_CALLERS]
    assert frames[-5]["line"] == line_of(GO_SOURCE, "fault")
    shown = debug(need("gdb"), ["bt"], go_program, core)[1]
    assert all(f" in {name} (" in shown for name in ["main.store", "main.work", "main.main"])


@pytest.mark.native
def test_the_call_that_go_makes_up_to_preempt(go_program, tmp_path):
    stop = ["break main.spin", "run spin", "delete", "break runtime.asyncPreempt2", "continue"]
    stop += ["delete", f"gcore {tmp_path / 'core'}"]
    debug(need("gdb"), stop, go_program)
    chains = [functions(frames) for frames in all_frames(trace(tmp_path / "core"))]
    assert ["runtime.asyncPreempt2", "runtime.asyncPreempt", "main.spin", *GO_CALLERS] in chains


def test_a_return_address_that_assembly_code_supplies(dump, tmp_path):
    program = compile_program("bt/pushed_return.c", tmp_path / "program", "-O1")
    (thread,) = trace(dump(program))["threads"]
    assert functions(thread["frames"])[:3] == ["crash", "pretend_to_call", "main"]
    assert thread["check"]["verdict"] == "unknown"


@pytest.mark.only("aarch64")
@pytest.mark.parametrize("length", [16, 64])
def test_frames_that_hold_scalable_vectors(machine, tmp_path, length):
    flags = "-O2", "-march=armv8.2-a+sve"
    program = compile_program("bt/scalable_vectors.c", tmp_path / "program", *flags)
    machine.run(f"ulimit -c unlimited; {program} {length}", cwd=tmp_path)
    names = functions(all_frames(trace(tmp_path / "core"))[0])
    assert names[:5] == ["store", "inner", "outer", "start", "main"]

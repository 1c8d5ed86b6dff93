"""Cores in which the runtime has stopped the program, lost track of it, or stood aside."""

import re
import tarfile
from pathlib import Path

import pytest

from support.cores import Core
from support.crashes import dump_here
from support.debugger import debug
from support.runtime import compile_soft
from support.tools import ARCH, compile_program, need, run
from support.traces import functions, text, trace

SOFT_FIRST = 32
FIRST_RECORD, RECORD_SOFTWARE, RECORD_SWITCHED_OFF = 128, 24, 112
ARGUMENTS = "a=11, b=22, c=33, d=44, e=55, f=66"


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    flags = ["-O2", "-fno-stack-protector", "-U_FORTIFY_SOURCE"]
    by_hand = compile_program("bt/shared_epilogue.c", folder / "epilogue.o", *flags, "-c")
    program = compile_soft("bt/stopped.c", folder / "stopped", *flags, by_hand)
    return lambda case: dump_here(program, folder / case, case)


def own_chain(thread):
    return " ".join(functions(f for f in thread["frames"] if "stopped.c" in (f["file"] or "")))


def arguments_of_store(shown):
    return re.sub(r"\w@entry=", "", re.search(r"#\d+ .*store \((.*)\) at", shown)[1])


def test_an_overflow_that_reaches_a_jmp_buf(stopped):
    thread = trace("--check", stopped("jump_buffer").core, status=3)["threads"][0]
    assert own_chain(thread) == "fail parse protect main"
    assert thread["check"]["suspect"]["variable"] == "field"


def test_a_jmp_buf_that_alone_is_overwritten(stopped):
    thread = trace("--check", stopped("only_jump_buffer").core)["threads"][0]
    assert own_chain(thread) == "fail spoil_only_buffer protect main"
    assert thread["check"]["verdict"] == "unknown"
    assert "jmp_buf" in thread["check"]["reason"]


def test_nothing_checked_is_not_intact(stopped, tmp_path):
    core = Core.read(stopped("trap").core)
    (stack,) = core.find(b"SHSTKSFT")
    core.set_word(core.word(stack + SOFT_FIRST) + 8, 0)  # the oldest entry's slot
    check = trace(core.write(tmp_path / "core"))["threads"][0]["check"]
    assert (check["verdict"], check["checked"]) == ("unknown", 0)
    assert "nothing could be checked" in check["reason"]


def test_another_calls_address_is_damage_until_the_runtime_loses_track(stopped):
    thread = trace("--check", stopped("smash").core, status=3)["threads"][0]
    assert own_chain(thread) == "yield current_coroutine main"
    thread = trace("--check", stopped("coroutines").core, status=0)["threads"][0]
    assert own_chain(thread) == "yield suspended_coroutine main"
    assert thread["check"]["verdict"] == "unknown"


@pytest.mark.only("x86_64", "its assembly is for that")
def test_the_returning_function_is_frame_0(stopped):
    crash = stopped("epilogue")
    thread = trace(crash.core)["threads"][0]
    top = thread["frames"][0]
    address = hex(int(top["offset"], 16) - 1)
    assert run(need("addr2line"), "-f", "-e", crash.program, address).stdout.startswith("inlined_")
    assert functions(thread["frames"][:2]) == ["share_epilogue", "main"]
    assert (top["inlined"], top["line"], thread["check"]["damage"][0]["frame"]) == (False, None, 0)


def test_every_register_comes_through_the_exit_hook(stopped, tmp_path):
    crash = stopped("registers")
    _, notice, shown = debug("gdb", ["set shstk-unwind on", "bt"], crash.program, crash.core)
    assert arguments_of_store(shown) == ARGUMENTS
    assert re.search(r"covers frame (#\d+) \(store\)", notice)[1] == "#1"
    assert re.search(r"^#1 .* store \(", shown, re.M)
    changes = text("--repair", tmp_path / "copy", crash.core)
    scratch = {"x86_64": [], "aarch64": ["x16", "x17", "x30"]}[ARCH]
    assert re.findall(r"register (\w+) was lost", changes) == scratch
    assert (
        arguments_of_store(debug("gdb", ["bt"], crash.program, tmp_path / "copy")[1]) == ARGUMENTS
    )


@pytest.mark.only("x86_64", "the stored core is of that")
def test_registers_that_the_first_exit_hook_lost(tmp_path):
    with tarfile.open(Path(__file__).with_name("samples") / "registry-1-software.tar.xz") as sample:
        sample.extractall(tmp_path)
    commands = ["set shstk-unwind on", "frame 1", "info registers rdi rsi rdx"]
    files = tmp_path / "opt" / "sample", tmp_path / "core"
    shown = debug("gdb", commands, *files, before=[f"set sysroot {tmp_path}"])[-1]
    assert ["<not saved>" in line for line in shown.splitlines()] == [True, True, False]
    changes = text("--sysroot", tmp_path, "--repair", tmp_path / "copy", files[1], status=None)
    assert re.findall(r"register (\w+) was lost", changes) == ["rax", "rcx", "rsi", "rdi", "r11"]


@pytest.mark.parametrize(
    ("reason", "inherited", "words"),
    [
        (1, 0, "changed stacks by its own means"),
        (2, 0, "jumps were filling it"),
        (3, 1, "a thread that this one descends from"),
        (99, 0, "a newer shstk-bt"),
    ],
)
def test_a_shadow_stack_that_was_switched_off(stopped, reason, inherited, words, tmp_path):
    crash = stopped("only_jump_buffer")
    frames = trace(crash.core)["threads"][0]["frames"]
    (place,) = (frame["pc"] for frame in frames if frame["function"] == "protect")
    core = Core.read(crash.core)
    record = next(
        block + FIRST_RECORD for block in core.find(b"SHSTKREG") if core.word(block + FIRST_RECORD)
    )
    core.set_word(record, core.word(record) & 0xFFFF_FFFF)  # its kind is none
    core.set_word(record + RECORD_SOFTWARE, 0)
    core.set_word(record + RECORD_SWITCHED_OFF, reason | inherited << 32)
    core.set_word(record + RECORD_SWITCHED_OFF + 8, int(place, 16))
    path = core.write(tmp_path / "core")
    thread = trace(path, status=1)["threads"][0]
    assert thread["shadow_stack"] is None
    assert "switched off in protect" in thread["incomplete_reason"]
    assert words in thread["incomplete_reason"]
    assert own_chain(thread) == "fail spoil_only_buffer protect main"
    assert "under shstk-run" not in text(path, status=1)

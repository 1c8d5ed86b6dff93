"""Function calls in an inferior that has a hardware shadow stack."""

import shlex

import pytest

from support.debugger import debug_on, gdb_arguments, sections
from support.runtime import compile_linked
from support.tools import need

# So the runtime excuses no wrong return.
STRICT = ["set environment SHSTK_STRICT 1", "set confirm off", "set auto-load off"]


@pytest.fixture
def folder(tmp_path):
    compile_linked("gdb/callees.cc", tmp_path / "program", "-O0")
    return tmp_path


def assert_ends_well(shown):
    assert "done\n" in shown
    assert "exited normally" in shown


def test_calls_that_return_stop_or_are_abandoned(gdb, machine, folder):
    returning = ["print nested(twice(10))", "print twice($_siginfo)", "stepi"]
    stopping = ["tbreak twice", "print nested(3)", "print twice(4)", "continue"]
    popped = ["tbreak *nested", "print nested(3)", "return 0", "print twice(5)"]
    dropped = ["set unwindonsignal on", "print crashes(0)", "print crashes(0)", "stepi"]
    commands = ["break stop_here if twice(1) == 2", "run"]
    commands += [*returning, *stopping, *popped, *dropped, "continue"]
    shown = dict(
        zip(
            ["start", *commands],
            debug_on(machine, folder, gdb, commands, "program", before=STRICT),
            strict=True,
        )
    )
    assert "Breakpoint 1, stop_here" in shown["run"]
    assert shown["print nested(twice(10))"].endswith(" = 42\n")
    assert shown["print twice(4)"].endswith(" = 8\n")
    assert shown["print twice(5)"].endswith(" = 10\n")
    assert_ends_well(shown["continue"])


def test_a_call_that_throws_and_then_a_detach(machine, folder):
    commands = ["break stop_here", "run", "print throws()", "detach"]
    words = gdb_arguments("gdb", commands, "program", before=STRICT)
    # The pipe stays open until the program has ended.
    shown = sections(machine.run(f"{shlex.join(words)} 2>&1 | cat", cwd=folder).stdout)
    assert "std::terminate" in shown[3]
    assert "done\n" in shown[4]


def test_a_call_through_an_old_gdbserver_is_refused(machine, folder):
    server = f"target remote | {need('gdbserver')} --no-startup-with-shell - ./program"
    commands = ["python print(gdb.VERSION)", server, "break stop_here", "continue"]
    commands += ["print twice(2)", "continue", "show may-call-functions"]
    shown = debug_on(machine, folder, "gdb", commands, "program", before=[*STRICT, "set sysroot /"])
    is_old = int(shown[1].partition(".")[0]) < 17
    assert ("may-call-functions is off" if is_old else " = 4\n") in shown[5]
    assert_ends_well(shown[6])
    assert shown[7].endswith(" on.\n")

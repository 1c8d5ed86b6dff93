"""What works of Boost.Context, with -fcf-protection."""

import signal

import pytest

from support import sources
from support.runtime import compile_linked, compile_soft
from support.tools import run

pytestmark = pytest.mark.only("x86_64", "Boost.Context knows of no other shadow stack")

SOURCE = "runtime/fibers.cc"
FLAGS = ["-O2", "-fcf-protection"]
COMMAND = "ulimit -c 0; SHSTK_ENABLE=1 SHSTK_REPORT=1 SHSTK_SYMBOLIZER= exec ./fibers"
ALL_STEADY = "9 steady traces\n"


@pytest.fixture(scope="module")
def boost_1_88():
    """The flags that build Boost.Context from source, into the program."""
    root = sources.boost_context()
    cpp = [root / "src" / "fcontext.cpp", root / "src" / "stack_traits.cpp"]
    return [f"-I{root}/usr/include", *(root / "src").glob("*.S"), *cpp]


@pytest.mark.slow
def test_with_its_own_shadow_stacks(machine, boost_1_88, tmp_path):
    # Its assertions on this path do not compile.
    switches = ["-DSHADOW_STACK_SYSCALL=1", "-DBOOST_DISABLE_ASSERTS"]
    compile_linked(SOURCE, tmp_path / "fibers", *FLAGS, *switches, *boost_1_88)
    result = machine.run(COMMAND, cwd=tmp_path)
    assert result.stdout == ALL_STEADY, result.stderr


@pytest.mark.slow
def test_on_ucontext(machine, tmp_path):
    flags = [*FLAGS, "-DBOOST_USE_UCONTEXT", f"-I{sources.boost_context()}/usr/include"]
    flags += [sources.boost_context() / "src" / name for name in ["fiber.cpp", "stack_traits.cpp"]]
    compile_linked(SOURCE, tmp_path / "fibers", *flags)
    assert machine.run(COMMAND, cwd=tmp_path).stdout == ALL_STEADY
    assert run(compile_soft(SOURCE, tmp_path / "soft", *flags)).stdout == ALL_STEADY


def test_as_debian_builds_it_the_program_runs_on_without(machine, tmp_path):
    compile_linked(SOURCE, tmp_path / "fibers", *FLAGS, "-lboost_context")
    result = machine.run(COMMAND, cwd=tmp_path)
    assert result.returncode == 0 and "its shadow stack is switched off" in result.stderr
    result = machine.run(f"export SHSTK_STRICT=1; {COMMAND}", cwd=tmp_path)
    assert result.returncode == 128 + signal.SIGSEGV
    assert "by its own means" in result.stderr and "overwritten" not in result.stderr


def test_as_debian_builds_it_a_software_stack_raises_no_alarm(tmp_path):
    result = run(compile_soft(SOURCE, tmp_path / "fibers", *FLAGS, "-lboost_context"))
    assert result.stdout.endswith(" steady traces\n") and result.stderr == ""

"""C++ exceptions on AArch64, where libgcc before GCC 15 does not pop the shadow stack."""

import signal

import pytest

from support.cases import GLIBC_ENABLES, MARK_FLAGS, cet_loader
from support.runtime import compile_linked

pytestmark = pytest.mark.only("aarch64", reason="libgcc pops the shadow stack on x86-64")

SOURCE = "runtime/throws.cc"
ALL_TRUE = "20 destroyed, true\n"


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", *MARK_FLAGS]], ids=" ".join)
def test_an_unwinder_that_returns_is_no_offence(machine, tmp_path, compiler, flags):
    compile_linked(SOURCE, tmp_path / "throws", *flags, compiler=compiler)
    script = "export SHSTK_ENABLE=1 SHSTK_STRICT=1; ./throws; ulimit -s 64; ./throws 300"
    result = machine.run(script, cwd=tmp_path)
    assert (result.stdout, result.stderr) == (f"{ALL_TRUE}3000 destroyed, true\n", "")


@pytest.mark.parametrize("settings", ["", GLIBC_ENABLES], ids=["by us", "by glibc"])
def test_an_unwinder_that_jumps_is_caught_up_with(machine, cet_glibc, tmp_path, settings):
    """That is GCC 14's. In the loop no function returns past the dead entries."""
    compile_linked(SOURCE, tmp_path / "throws", "-O2")
    command = f"SHSTK_ENABLE=1 {settings} {cet_loader(cet_glibc)} ./throws"
    result = machine.run(f"{command}; ulimit -s 128; {command} 3000", cwd=tmp_path)
    assert result.stdout == f"{ALL_TRUE}30000 destroyed, off\n"
    assert "was filling its" in result.stderr


def test_glibcs_shadow_stack_is_not_weakened_unasked(machine, cet_glibc, tmp_path):
    compile_linked(SOURCE, tmp_path / "throws", "-O2")
    script = f"ulimit -c 0; {GLIBC_ENABLES} {cet_loader(cet_glibc)} ./throws"
    assert machine.run(script, cwd=tmp_path).returncode == 128 + signal.SIGSEGV

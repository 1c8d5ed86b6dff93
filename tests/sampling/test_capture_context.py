"""shstk_capture_context."""

import pytest

from support.runtime import compile_linked, compile_soft

SOURCE = "sampling/own_sampler.c"
SCRIPT = "./sampler; echo $?; ./sampler alternate; echo $?"


@pytest.mark.essential
def test_on_the_hardware_stack(machine, tmp_path):
    compile_linked(SOURCE, tmp_path / "sampler", "-O2", "-DHARDWARE")
    assert machine.run(SCRIPT, cwd=tmp_path).stdout == "0\n0\n"


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", "-O2"), ("gcc", "-O2 -static"), ("clang", "-O2"), ("gcc", "-O1")],
)
def test_on_the_software_stack(compiler, flags, plain_machine, tmp_path):
    compile_soft(SOURCE, tmp_path / "sampler", *flags.split(), compiler=compiler)
    assert plain_machine.run(SCRIPT, cwd=tmp_path).stdout == "0\n0\n"

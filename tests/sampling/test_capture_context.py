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
    ("compiler", "flags", "inline"),
    [
        ("gcc", "-O2", True),
        ("gcc", "-O2 -static", True),
        ("clang", "-O2", True),
        ("gcc", "-O1", False),
    ],
)
def test_on_the_software_stack(compiler, flags, inline, plain_machine, tmp_path):
    compile_soft(SOURCE, tmp_path / "sampler", *flags.split(), compiler=compiler, inline=inline)
    assert plain_machine.run(SCRIPT, cwd=tmp_path).stdout == "0\n0\n"

"""shstk_capture on each vector path. tests/unit/runtime_copy.c tests the copies themselves."""

from support.runtime import compile_linked, compile_soft
from support.tools import ROOT, run


def test_on_the_software_stack(tmp_path):
    assert run(compile_soft("log/paths.c", tmp_path / "paths", "-static", f"-I{ROOT}")).stdout.startswith("01")


def test_on_the_hardware_stack(machine, tmp_path):
    compile_linked("log/paths.c", tmp_path / "paths", "-static", f"-I{ROOT}")
    result = machine.run("./paths hardware", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == "0123" or not machine.emulated

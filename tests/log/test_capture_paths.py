"""shstk_capture on each vector path. tests/unit/runtime_copy.c tests the copies themselves."""

from pathlib import Path

from support.runtime import compile_linked, compile_soft
from support.tools import ARCH, ROOT, run

FLAGS = ("-static", f"-I{ROOT}")


def paths_for(cpuinfo):
    """What the program must have tried, by the kernel's list of the CPU's features."""
    if ARCH == "aarch64":
        return ["asimd"]
    features = set(cpuinfo.split())
    paths = ["unchosen", "sse2"]
    if "avx2" in features:
        paths.append("avx2")
    if {"avx2", "avx512f", "avx512dq", "avx512_vbmi2"} <= features:
        paths.append("avx512")
    return paths


def test_on_the_software_stack(tmp_path):
    said = run(compile_soft("log/paths.c", tmp_path / "paths", *FLAGS)).stdout
    assert said.split() == ["software", *paths_for(Path("/proc/cpuinfo").read_text())]


def test_on_the_hardware_stack(machine, tmp_path):
    compile_linked("log/paths.c", tmp_path / "paths", *FLAGS)
    result = machine.run(
        "./paths hardware && grep -Em1 '^(flags|Features)' /proc/cpuinfo", cwd=tmp_path
    )
    assert (result.returncode, result.stderr) == (0, "")
    said, cpuinfo = result.stdout.splitlines()
    assert said.split() == ["hardware", *paths_for(cpuinfo)]
    if (
        machine.emulated and ARCH == "x86_64"
    ):  # That CPU has them all, so that no path goes untested.
        assert said.endswith("avx512")

"""No false alarm at any instruction of an optimised program."""

import json

import pytest

from support.runtime import compile_linked, compile_soft
from support.tools import PROGRAMS, READER_LIBRARIES, READERS, ROOT, compile_program, run

ASSEMBLY = PROGRAMS / "bt" / "odd_frames.S"


def build_stepper(folder):
    readers = READERS / "obj" / "readers.a"
    sanitized = "__asan_init" in run("nm", readers).stdout
    flags = ["-O2", f"-I{ROOT}", *["-fsanitize=address,undefined"] * sanitized]
    return compile_program(
        "bt/single_stepper.c", folder / "stepper", *flags, readers, *READER_LIBRARIES, "-lbfd"
    )


def assert_sound(result, least_steps):
    assert result.returncode == 0, result.stderr
    counts = json.loads(result.stdout)
    print(counts)
    faults = counts["damaged"], counts["incomplete"], counts["without_main"]
    assert faults == (0, 0, 0), result.stderr[:5000]
    assert counts["finished"]
    assert counts["steps"] >= least_steps
    assert counts["intact"] >= 0.85 * counts["steps"]
    return counts


def test_hardware(machine, tmp_path):
    build_stepper(tmp_path)
    flags = ["-O2", "-fno-omit-frame-pointer", "-fstack-clash-protection", "-DHARDWARE", ASSEMBLY]
    compile_linked("bt/workout.cc", tmp_path / "workout", *flags)
    counts = assert_sound(machine.run("./stepper ./workout", cwd=tmp_path), 3000)
    assert counts["gaps"] == 0


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("g++", "-O2"), ("g++", "-O2 -fno-omit-frame-pointer"), ("clang++", "-O2")],
)
@pytest.mark.parametrize("inline", [False, True], ids=["hooks", "inline"])
def test_software(compiler, flags, inline, tmp_path):
    workout = tmp_path / "workout"
    compile_soft(
        "bt/workout.cc", workout, *flags.split(), ASSEMBLY, compiler=compiler, inline=inline
    )
    assert_sound(run(build_stepper(tmp_path), workout, "jumps"), 10000)

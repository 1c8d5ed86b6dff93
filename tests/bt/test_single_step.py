"""No false alarm at any instruction of an optimised program."""

import json

import pytest

from support import musl
from support.runtime import compile_linked, compile_soft
from support.tools import (
    BUILD,
    CROSS,
    PROGRAMS,
    READER_LIBRARIES,
    READERS,
    ROOT,
    compile_program,
    run,
)
from vm import arm_downloads

ASSEMBLY = PROGRAMS / "bt" / "odd_frames.S"
SIGNED = "-mbranch-protection=pac-ret"


def slow_if_cross(test):
    return pytest.mark.slow(test) if CROSS else test


def build_stepper(folder):
    readers = (BUILD if CROSS else READERS) / "obj" / "readers.a"
    sanitized = "__asan_init" in run("nm", readers).stdout
    flags = ["-O2", "-Werror=implicit-function-declaration", f"-I{ROOT}"]
    flags += ["-fsanitize=address,undefined"] * sanitized
    flags += [f"--sysroot={arm_downloads.sysroot()}"] if CROSS else []
    return compile_program(
        "bt/single_stepper.c", folder / "stepper", *flags, readers, *READER_LIBRARIES, "-lbfd"
    )


def assert_sound(result, least_steps, has_names=True, intact_share=0.85):
    assert result.returncode == 0, result.stderr
    counts = json.loads(result.stdout)
    print(counts)
    faults = counts["damaged"], counts["incomplete"], counts["rootless"] * has_names
    assert faults == (0, 0, 0), result.stderr[:5000]
    assert counts["finished"]
    assert counts["steps"] >= least_steps
    assert counts["intact"] >= intact_share * counts["steps"]
    return counts


def on_arm(*values):
    return pytest.param(*values, marks=pytest.mark.only("aarch64", "it has more kinds of frame"))


@slow_if_cross
@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", "-O2 -fno-omit-frame-pointer -fstack-clash-protection"),
        on_arm("g++", f"-O2 -fomit-frame-pointer {SIGNED}"),
        on_arm("clang++", f"-O2 {SIGNED}"),
        on_arm("clang++", "-O0 -fomit-frame-pointer"),
    ],
)
def test_hardware(compiler, flags, machine, tmp_path):
    build_stepper(tmp_path)
    flags = [*flags.split(), "-DHARDWARE", ASSEMBLY]
    compile_linked("bt/workout.cc", tmp_path / "workout", *flags, compiler=compiler)
    counts = assert_sound(machine.run("./stepper ./workout", cwd=tmp_path, timeout=1800), 3000)
    assert counts["gaps"] == 0


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", "-O2 -fomit-frame-pointer"),
        ("g++", "-O2 -fno-omit-frame-pointer"),
        ("clang++", "-O2"),
        ("g++", "-O2 -fstack-protector-all -fstack-clash-protection"),
        pytest.param("clang++", "-O2 -fstack-protector-all", marks=pytest.mark.slow),
        on_arm("g++", f"-O0 -fomit-frame-pointer {SIGNED}"),
        on_arm("g++", f"-O0 -fno-omit-frame-pointer {SIGNED}"),
        on_arm("clang++", f"-O2 {SIGNED}"),
    ],
)
@slow_if_cross
def test_software(compiler, flags, request, tmp_path):
    compile_soft("bt/workout.cc", tmp_path / "workout", *flags.split(), ASSEMBLY, compiler=compiler)
    build_stepper(tmp_path)
    machine = request.getfixturevalue("machine" if SIGNED in flags else "plain_machine")
    assert_sound(machine.run("./stepper ./workout jumps", cwd=tmp_path, timeout=1800), 10000)


@slow_if_cross
def test_an_unwinder_that_has_no_names(plain_machine, tmp_path):
    flags = ["-O2", "-fomit-frame-pointer", "-static", ASSEMBLY]
    compile_soft("bt/workout.cc", tmp_path / "workout", *flags, compiler="g++")
    run("strip", tmp_path / "workout")
    build_stepper(tmp_path)
    result = plain_machine.run("./stepper ./workout jumps 2>/dev/null", cwd=tmp_path, timeout=1800)
    assert_sound(result, 5000, has_names=False)


@pytest.mark.parametrize(
    "kind",
    [
        "dynamic",
        "static",
        pytest.param("musl", marks=pytest.mark.native),
        pytest.param("hardware", marks=pytest.mark.hardware),
    ],
)
def test_the_birth_of_a_thread(kind, request, tmp_path):
    source, program = PROGRAMS / "bt" / "brief_thread.c", tmp_path / "brief"
    if kind == "hardware":
        compile_linked(source, program, "-O2", "-DHARDWARE")
    elif kind == "musl":
        musl.build(source, program)
    else:
        compile_soft(source, program, "-O2", *["-static"] * (kind == "static"))
    build_stepper(tmp_path)
    machine = request.getfixturevalue("machine" if kind == "hardware" else "plain_machine")
    result = machine.run("./stepper ./brief", cwd=tmp_path)
    assert_sound(result, 100, intact_share=0)

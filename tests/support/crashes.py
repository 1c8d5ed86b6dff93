"""Real cores of the scenarios in tests/programs/bt, for each way of building them.

They are recorded where the build's shadow stack works, and cached until a source or the runtime
changes.
"""

import functools
import hashlib
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import cross
from support.runtime import compile_soft
from support.tools import (
    ARCH,
    BUILD,
    CROSS,
    LOADER,
    PROGRAMS,
    compile_program,
    need,
    run,
    system_libraries,
)
from vm.cache import cached, prune

FOLDER = PROGRAMS / "bt"
SOURCES = [
    FOLDER / name
    for name in (
        *("scenario.c", "overflows.c", "neighbours.c", "stray_writes.c"),
        *("innocent.c", "hidden_jumps.c", "odd_frames.S"),
    )
]
STACK_KIB = 256
LANDING_PADS = {"x86_64": "-fcf-protection", "aarch64": "-mbranch-protection=standard"}[ARCH]

BUILDS = {
    "gcc-O0": "gcc -O0",
    "gcc-O2": "gcc -O2 -fomit-frame-pointer",
    "gcc-frames": "gcc -O2 -fno-omit-frame-pointer -fno-pie -no-pie",
    "gcc-hardened": f"gcc -O2 -fstack-protector-strong -fstack-clash-protection {LANDING_PADS}",
    "gcc-static": "gcc -Os -static",
    "clang-O0": "clang -O0",
    "clang-lld": "clang -O2 -fomit-frame-pointer -fuse-ld=lld",
    "soft-O0": "gcc -O0",
    "soft-O2": "gcc -O2",
    "soft-clang": "clang -O2",
    "plain": "gcc -O2",
}
WITH_FRAME_POINTERS = ["gcc-O0", "gcc-frames", "clang-O0", "soft-O0"]
if ARCH == "aarch64":
    BUILDS |= {name: f"{BUILDS[name]} -mno-omit-leaf-frame-pointer" for name in WITH_FRAME_POINTERS}
    BUILDS |= {
        "clang-signed": "clang -O2 -march=armv8.3-a -mbranch-protection=pac-ret+b-key",
        "soft-signed": "clang -O2 -fomit-frame-pointer -mbranch-protection=pac-ret",
    }
SOFTWARE = [name for name in BUILDS if name.startswith("soft")]
HARDWARE = [name for name in BUILDS if name not in (*SOFTWARE, "plain")]

# GDB 13 saves these with gcore, which leaves the shadow stack pointer out.
GCORE_SCENARIOS = (
    "mutual_recursion",
    "text_overflow",
    "nested_signals",
    "other_thread",
    "one_byte",
)


@dataclass(frozen=True)
class Crash:
    program: Path
    core: Path

    @property
    def output(self):
        return self.core.with_suffix(".out").read_text()

    def stripped(self, folder):
        """A copy of the program with no symbols."""
        run(need("strip"), self.program, "-o", folder / "stripped")
        return folder / "stripped"


def with_essentials(builds):
    """As parameters of a test. CI records one build with each kind of shadow stack on Arm."""
    marks = dict.fromkeys(["gcc-frames", "soft-O2"], pytest.mark.essential)
    return [pytest.param(build, marks=marks.get(build, ())) for build in builds]


def has_slots_below_locals(build):
    """If so, an overflow spares its own function's return address, and destroys its caller's."""
    return ARCH == "aarch64" and BUILDS.get(build, build).startswith("gcc")


NEEDS_SLOT_ABOVE = pytest.mark.only("x86_64", "with GCC for Arm, an overflow spares its own slot")
SLOT_ABOVE = "clang-lld" if has_slots_below_locals("gcc") else "gcc-O2"  # an optimised build
# What is left of that scenario's calls when it is stopped, in a build by GCC with no canary.
TEXT_OVERFLOW = ["read_name", "text_overflow", "main"][has_slots_below_locals("gcc") :]


def dump_here(program, core, *arguments):
    """Runs a program to its first signal under GDB, whose gcore needs no core_pattern.

    One for another machine runs in the guest, to its death.
    """
    if CROSS and not core.exists():
        command = shlex.join(map(str, [program, *arguments]))
        script = f"ulimit -s {STACK_KIB}; {command}; mv core {shlex.quote(core.name)}"
        cross.run.get_guest().run(script, core.parent, files=[program.parent]).check_returncode()
    elif not core.exists():
        command = [need("gdb"), "-nx", "-batch", "--readnever", "-ex", "run"]
        command += ["-ex", f"gcore {core}", "--args", program, *arguments]
        run("sh", "-c", f'ulimit -s {STACK_KIB}; exec "$@"', "sh", *command)
    return Crash(program, core)


def scenario_names():
    text = "".join(source.read_text() for source in SOURCES)
    return re.findall(r"^SCENARIO\((\w+)\)", text, re.M)


@functools.cache
def marked_lines():
    """The file and line of each `// @marker`."""
    return {
        match[1]: (source.name, number)
        for source in SOURCES
        for number, text in enumerate(source.read_text().splitlines(), 1)
        if (match := re.search(r"// @(\w+)$", text))
    }


def compile_scenarios(build, output):
    compiler, *flags = BUILDS[build].split()
    flags = ["-fno-stack-protector", "-U_FORTIFY_SOURCE", "-pthread", *flags]
    flags += ["-DHARDWARE"] * (build in HARDWARE)
    compile_one = compile_soft if build in SOFTWARE else compile_program
    return compile_one(SOURCES[0], output, *SOURCES[1:], *flags, compiler=compiler)


def _script(build):
    script = f"""
        ulimit -s {STACK_KIB}
        for name in {" ".join(scenario_names())}; do
          ./crash $name >$name.out
          [ ! -e core ] || mv core $name.core
        done 2>/dev/null"""
    if build == "gcc-O2":
        steps = "".join(
            f" -ex 'run {name}' -ex 'gcore {name}.gcore' -ex kill" for name in GCORE_SCENARIOS
        )
        script += f"""
        ulimit -s 1024
        gdb -nx -batch -iex 'set debug-file-directory' -ex 'set startup-with-shell off' \\
          {steps} crash"""
    return script


def _record(build, machine, folder):
    folder.mkdir()
    compile_scenarios(build, folder / "crash")
    result = machine.run(_script(build), cwd=folder)
    assert result.returncode == 0, result.stdout + result.stderr


class Crashes:
    def __init__(self, machine_for):
        self._machine_for = machine_for
        self._folders = {}

    def _folder(self, build):
        inputs = [*SOURCES, FOLDER / "scenario.h", PROGRAMS / "runtime" / "machine.h"]
        inputs.append(system_libraries() / LOADER)
        if build in SOFTWARE:
            inputs += [BUILD / "libshstk.so", *sorted(BUILD.glob("libshstk-cc*.a"))]
            inputs.append(BUILD / "shstk-cc")
        digest = hashlib.sha256(b"".join(bytes(path) + path.read_bytes() for path in inputs))
        digest.update(f"{BUILDS[build]} {_script(build)}".encode())
        folder = cached(
            f"crashes-{ARCH}-{build}-{digest.hexdigest()[:16]}",
            f"Recording the crashes of {build}",
            lambda folder: _record(build, self._machine_for(build), folder),
        )
        prune(f"crashes-{ARCH}-{build}-*", keep=6)
        return folder

    def __call__(self, scenario, build="gcc-O2", suffix=".core"):
        if build not in self._folders:
            self._folders[build] = self._folder(build)
        folder = self._folders[build]
        return Crash(folder / "crash", folder / f"{scenario}{suffix}")

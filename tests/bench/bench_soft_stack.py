"""The cost of a software shadow stack: for one call, and for Lua built from source."""

import os
import resource
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import lua
from support.runtime import pkg_config
from support.tools import PROGRAMS, compile_program, run

ROUNDS = 15
SCALE = "4"
FOLDER = PROGRAMS / "soft"
ENVIRONMENT = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}


def builds():
    return {
        "plain": [],
        "shstk-soft": pkg_config("--cflags", "--libs", "shstk-soft"),
        "the same calls, to empty hooks": [
            *pkg_config("--cflags", "shstk-soft"),
            FOLDER / "empty_hooks.S",
        ],
        "`-finstrument-functions`": ["-finstrument-functions", FOLDER / "peer_hooks.c"],
        "AddressSanitizer": ["-fsanitize=address"],
    }


def time_lua(program):
    """The processor time of one run, and its output."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = run(program, lua.WORKLOAD, SCALE, env=ENVIRONMENT).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def measure(folder):
    """Each build's best times. The builds take turns, so that noise falls on all alike."""
    programs = {
        name: (
            compile_program("soft/calls.c", folder / f"calls{index}", "-O2", *flags),
            lua.build(folder / f"lua{index}", *flags),
        )
        for index, (name, flags) in enumerate(builds().items())
    }
    samples = {name: [] for name in programs}
    outputs = set()
    for _ in range(ROUNDS):
        for name, (calls, interpreter) in programs.items():
            seconds, output = time_lua(interpreter)
            samples[name].append((float(run(calls, env=ENVIRONMENT).stdout), seconds))
            outputs.add(output)
    assert len(outputs) == 1, f"the builds disagree: {outputs}"
    return {
        name: [min(column) for column in zip(*rows, strict=True)] for name, rows in samples.items()
    }


def main():
    with tempfile.TemporaryDirectory() as folder:
        best = measure(Path(folder))
    plain_call, plain_lua = best["plain"]
    print(f"GCC at -O2; processor time, the best of {ROUNDS} runs.\n")
    print("| Build | One call | Added | Lua 5.4 | Slowdown |\n|---|--:|--:|--:|--:|")
    for name, (call, seconds) in best.items():
        print(
            f"| {name} | {call:.2f} ns | {call - plain_call:+.2f} ns "
            f"| {seconds:.3f} s | {seconds / plain_lua - 1:+.0%} |"
        )


if __name__ == "__main__":
    main()

#!/usr/bin/python3
"""shstk-bt --group on 1,000 small cores, beside a loop of GDB.

The cores are real ones, of seven bugs with varied inputs, from a build by shstk-cc.
"""

import collections
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.bugs import build_bugs
from support.crashes import dump_here
from support.native_cores import kernel_leaves_cores
from support.stopwatch import Contender, race
from support.tools import BUILD, need, run

BUGS = ("name", "title", "null", "libc", "assert", "free", "recurse")
CORES = 1000
GDB_CORES = 10 * len(BUGS)


def record(program, folder):
    """Where the kernel leaves no cores, GDB writes a few, and the rest are copies of those."""
    folder.mkdir()
    by_kernel = kernel_leaves_cores()
    for number in range(CORES):
        bug = BUGS[number % len(BUGS)]
        core, arguments = (
            folder / f"{bug}.{number}",
            [bug, str(96 + number % 300), str(number % 256)],
        )
        if by_kernel:
            script = 'ulimit -c unlimited; ulimit -s 64; exec "$@"'
            run("sh", "-c", script, "sh", program, *arguments, cwd=folder, status=None)
            (folder / "core").rename(core)
        elif number < GDB_CORES:
            dump_here(program, core, *arguments)
        else:
            shutil.copy(folder / f"{bug}.{number % GDB_CORES}", core)
    return sorted(folder.iterdir(), key=lambda core: int(core.suffix[1:]))


def check_groups(output, cores):
    found = [{Path(core).stem for core in each["cores"]} for each in json.loads(output)["groups"]]
    assert sorted(map(sorted, found)) == sorted([bug] for bug in BUGS), found
    counts = collections.Counter(core.stem for core in cores)
    assert sorted(each["count"] for each in json.loads(output)["groups"]) == sorted(counts.values())


def time_gdb(program, cores):
    start = time.perf_counter()
    for core in cores:
        assert "\n#1 " in run(need("gdb"), "-nx", "-batch", "-ex", "bt 20", program, core).stdout
    return (time.perf_counter() - start) / len(cores)


def measure(directory):
    program = build_bugs("soft-O2", directory / "build")
    cores = record(program, directory / "cores")
    group = [BUILD / "shstk-bt", "--group", "--json"]
    contenders = {
        CORES // 10: Contender("--group", [*group, *cores[: CORES // 10]], rounds=5),
        CORES: Contender("--group", [*group, directory / "cores"], rounds=5),
        CORES * 10: Contender("--group", [*group, *[directory / "cores"] * 10], rounds=1),
    }
    alone = Contender("--group -j1", [*group, "-j1", directory / "cores"], rounds=3)
    race([*contenders.values(), alone], directory)
    check_groups(contenders[CORES].output, cores)
    gdb = time_gdb(program, cores[:GDB_CORES])
    print("| Tool | Cores | ms a core | Times as fast as GDB | Peak MiB |\n|---|--:|--:|--:|--:|")
    for count, each in [*contenders.items(), (CORES, alone)]:
        cost = each.best / count
        print(
            f"| {each.name} | {count:,} | {cost * 1000:.2f} | {gdb / cost:.0f} | {each.peak:.0f} |"
        )
    print(f"| a loop of gdb -batch -ex 'bt 20' | {GDB_CORES} | {gdb * 1000:.0f} | 1 | |")


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))

#!/usr/bin/python3
"""shstk-bt --group --inputs on the crashes of a real AFL++ campaign, beside a loop of GDB.

The program is jhead, with four of its bounds checks removed. The campaign is cached.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.planted_images import JHEAD, jhead_seeds
from support.stopwatch import Contender, race
from support.tools import BUILD, need, run
from vm.cache import cached, fingerprint

BUGS = ("quantization", "huffman_counts", "xmp_line", "latitude")
FLAGS = ["-g", "-O2", "-w", "-fstack-protector-strong"]
ARGUMENTS = ["-v", "@@"]
INPUTS = 100
EXECUTIONS = 60000  # of each of the campaign's two stages
AFL_SETTINGS = "SKIP_CPUFREQ NO_AFFINITY NO_UI QUIET I_DONT_CARE_ABOUT_MISSING_CRASHES"


def build(folder, compiler, *flags):
    shutil.copytree(JHEAD.source(), folder)
    for bug in JHEAD.bugs:
        for edit in bug.edits if bug.name in BUGS else ():
            edit.apply(folder, 0)
    files = sorted(path for path in folder.glob("*.c") if path.name != JHEAD.left_out)
    always = ["-Dplanted_bug=0", "-DPLANTED(number,buffer)=1"]
    run(need(compiler), *FLAGS, *flags, *always, *files, "-lm", "-o", folder / "jhead")
    return folder / "jhead"


def fuzz(folder):
    """Finds crashes, and then varies them in AFL++'s crash exploration mode."""
    program = build(
        folder / "build", "afl-clang-fast", "-O0"
    )  # keeps each loop as long as it is written
    (folder / "seeds").mkdir()
    for name, data in jhead_seeds().items():
        (folder / "seeds" / name).write_bytes(data)
    environment = os.environ | {f"AFL_{name}": "1" for name in AFL_SETTINGS.split()}
    crashes = folder / "found/default/crashes"
    for stage in ["-i", "seeds", "-o", "found"], ["-C", "-i", crashes, "-o", "varied"]:
        command = [need("afl-fuzz"), "-s1", f"-E{EXECUTIONS}", *stage, "--", program, *ARGUMENTS]
        run(*command, cwd=folder, env=environment, timeout=1800)


def gather(campaign, folder, copies):
    found = sorted(campaign.glob("found/default/crashes/id*"))
    varied = sorted(campaign.glob("varied/default/queue/id*src*"))
    paths = [*found, *varied][:INPUTS]
    assert len(paths) == INPUTS, f"the campaign gave only {len(paths)} crashes"
    folder.mkdir()
    shutil.copy(campaign / "found/default/crashes/README.txt", folder)
    for number, path in enumerate(paths * copies):
        shutil.copy(path, folder / f"{number},{path.name}")
    return folder


def time_gdb(program, folder):
    """The seconds for all inputs, and the names of those that crashed."""
    start, crashed = time.perf_counter(), set()
    for path in sorted(folder.glob("*,id*")):
        steps = ["-ex", f"run -v '{path}' >/dev/null 2>&1", "-ex", "bt 20"]
        shown = run(need("gdb"), "-nx", "-batch", *steps, program, status=None, errors="replace")
        if "received signal" in shown.stdout:
            crashed.add(path.name)
    return time.perf_counter() - start, crashed


def measure(directory):
    name = f"afl-jhead-{fingerprint(BUGS, FLAGS, EXECUTIONS, jhead_seeds())}"
    campaign = cached(name, "Fuzzing jhead with AFL++", fuzz)
    program = build(directory / "build", "gcc", "-fno-aggressive-loop-optimizations")
    usual, tenfold = gather(campaign, directory / "1", 1), gather(campaign, directory / "10", 10)

    def contender(options, folder, rounds):
        command = [BUILD / "shstk-bt", "--json", "--group", *options.split(), "--inputs", folder]
        title = " ".join(["--group --inputs", *options.split()])
        return Contender(title, [*command, "--run", program, *ARGUMENTS], rounds=rounds)

    contenders = [
        (INPUTS, contender("", usual, 5)),
        (INPUTS * 10, contender("", tenfold, 2)),
        (INPUTS, contender("-j1", usual, 3)),
        (INPUTS, contender("--watch", usual, 3)),
    ]
    race([each for _, each in contenders], directory)
    seconds, crashed = time_gdb(program, usual)
    groups = json.loads(contenders[0][1].output)["groups"]
    grouped = {Path(path).name for group in groups for path in group["cores"]}
    print(f"{len(grouped)} of {INPUTS} inputs crash, and {len(crashed)} under GDB.\n")
    for group in groups:
        print(f"- {group['count']}: {group['signature']}")
    print("\n| Tool | Inputs | Seconds | Times as fast as GDB | Peak MiB |\n|---|--:|--:|--:|--:|")
    for count, each in contenders:
        ratio = seconds / INPUTS * count / each.best
        print(f"| {each.name} | {count:,} | {each.best:.2f} | {ratio:.0f} | {each.peak:.0f} |")
    print(f"| a loop of gdb -batch -ex run -ex 'bt 20' | {INPUTS} | {seconds:.1f} | 1 | |")


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))

#!/usr/bin/python3
"""shstk-bt beside minidump_stackwalk, on Breakpad's dumps of the bugs planted in Lua and bzip2.

The true chains come from libgcc and eu-stack. $DUMPS sets how many dumps are timed.
"""

import collections
import contextlib
import functools
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import breakpad, planted, planted_dumps
from support.native_cores import kernel_leaves_cores
from support.planted_truth import read_truth
from support.recovery import read_thread
from support.stopwatch import Contender, race
from support.tools import BUILD, libraries_of, run
from vm.machine import Guest, Native
from vm.project import project_files

DUMPS = int(os.environ.get("DUMPS", 1000))
SHSTK_BT = BUILD / "shstk-bt"
# Each row's kind of shadow stack, and its $MINIDUMP_RECORD.
BUILDS = {
    "`shstk-cc`, record": ("software", "1"),
    "`shstk-cc`, no record": ("software", "0"),
    "plain": ("none", "0"),
}


def true_callers(program: Path, bug, is_intact: bool) -> list[int]:
    if not is_intact:
        return read_truth(program, bug).chain[1:]
    # The first line is no frame, and the next two are the recorder's and the one that trapped.
    lines = program.with_name(f"{bug.name}.truth").read_text().splitlines()[3:]
    return [int(line.split()[0], 16) for line in lines]


def our_callers(dump: Path) -> list[set[int]]:
    report = json.loads(run(SHSTK_BT, "--json", "--check", dump, status=None).stdout)
    return read_thread(report["threads"][0]).frames


def their_callers(dump: Path, store: Path, outermost: int) -> list[set[int]]:
    text = run(breakpad.tool("minidump_stackwalk"), dump, store, errors="replace").stdout
    thread = text.partition("(crashed)\n")[2].partition("\n\n")[0]
    pcs = [{int(pc, 16)} for pc in re.findall(r"\brip = (0x\w+)", thread)]
    # It scans on past _start. That does little harm, so it is not held against it.
    del pcs[pcs.index({outermost}) + 1 if {outermost} in pcs else len(pcs) :]
    # The truth starts at the function that called the exit hook.
    return pcs[2:] if "shstk_hook_exit" in thread.partition("\n")[0] else pcs[1:]


def count_true(shown: list[set[int]], truth: list[int]) -> int:
    """The length of their longest common subsequence."""
    lengths = [0] * (len(truth) + 1)
    for frame in shown:
        before = lengths.copy()
        for i, pc in enumerate(truth):
            lengths[i + 1] = before[i] + 1 if pc in frame else max(before[i + 1], lengths[i])
    return lengths[-1]


def add_score(total: collections.Counter, shown: list[set[int]], truth: list[int]) -> None:
    true = count_true(shown, truth)
    total.update(whole=true == len(truth) == len(shown), dumps=1, frames=len(truth))
    total.update(missing=len(truth) - true, false=len(shown) - true)


@functools.cache
def store_symbols(binary: Path, store: Path) -> None:
    """dump_syms is given the debug file that shstk-bt would find, so both know the same."""
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1]
    debug = Path("/usr/lib/debug/.build-id", build_id[:2], f"{build_id[2:]}.debug")
    breakpad.store_symbols(binary, store, *[debug.parent] * debug.exists())


@functools.cache
def build(name: str, kind: str, directory: Path, store: Path) -> Path:
    (directory / f"{name}-{kind}").mkdir()
    program = planted_dumps.build(name, directory / f"{name}-{kind}", kind) / name
    for binary in (program, *libraries_of(program)):
        store_symbols(binary.resolve(), store)
    return program


def score(machine, directory: Path, store: Path) -> tuple[dict, list[Path]]:
    totals, dumps = collections.defaultdict(collections.Counter), []
    for row, name in itertools.product(BUILDS, planted.BUGS):
        kind, record = BUILDS[row]
        program = build(name, kind, directory, store)
        for state in ("intact", "smashed"):
            variables = {"PLANTED_INTACT": "1"} if state == "intact" else {}
            variables["MINIDUMP_RECORD"] = record
            planted_dumps.crash(machine, name, program.parent, planted.BUGS[name], **variables)
            for bug in planted.BUGS[name]:
                dump = program.with_name(f"{bug.name}.dmp")
                if not dump.exists() or not dump.stat().st_size:
                    totals[state, row, "unwritten"].update(dumps=1)
                    continue
                dumps.append(dump.rename(dump.with_suffix(f".{state}.{record}.dmp")))
                truth = true_callers(program, bug, state == "intact")
                add_score(totals[state, row, "ours"], our_callers(dumps[-1]), truth)
                theirs = their_callers(dumps[-1], store, truth[-1])
                add_score(totals[state, row, "theirs"], theirs, truth)
    return totals, dumps


def print_scores(totals: dict) -> None:
    print("Each cell has shstk-bt's number, and then minidump_stackwalk's.\n")
    print("| Stack | Build | Dumps | Callers | Whole chains | Missing | False |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for state, row in itertools.product(("intact", "smashed"), BUILDS):
        ours, theirs = totals[state, row, "ours"], totals[state, row, "theirs"]
        cells = " | ".join(f"{ours[key]} / {theirs[key]}" for key in ("whole", "missing", "false"))
        print(f"| {state} | {row} | {ours['dumps']} | {ours['frames']} | {cells} |")
    unwritten = sum(total["dumps"] for key, total in totals.items() if "unwritten" in key)
    print(f"\nRuns that left no dump: {unwritten}.\n")


def time_both(dumps: list[Path], directory: Path, store: Path) -> None:
    folder = directory / "dumps"
    folder.mkdir()
    for number in range(DUMPS):
        shutil.copy(dumps[number * 101 % len(dumps)], folder / f"{number}.dmp")

    def loop(name, tool, *after):
        script = 'for dump in "$0"/*; do "$1" "$dump" $2; done; true'
        return Contender(name, ["sh", "-c", script, folder, tool, *after], rounds=1)

    theirs = loop("`minidump_stackwalk DUMP SYMBOLS`", breakpad.tool("minidump_stackwalk"), store)
    ours = loop("`shstk-bt DUMP`", SHSTK_BT)
    group = [SHSTK_BT, "--group", "-j1", folder]
    contenders = [theirs, ours, Contender("`shstk-bt --group -j1 FOLDER`", group, rounds=1)]
    race(contenders, directory)
    assert theirs.output.count("(crashed)") == ours.output.count(" crashed with ") == DUMPS
    print(f"| Command | Seconds for {DUMPS:,} dumps | Peak MiB |\n|---|--:|--:|")
    for each in contenders:
        print(f"| {each.name} | {each.best:.1f} | {each.peak:.0f} |")


def measure(directory: Path) -> None:
    store = directory / "symbols"
    with contextlib.ExitStack() as stack:
        machine = Native()
        if not kernel_leaves_cores():
            machine = stack.enter_context(contextlib.closing(Guest(project_files())))
        totals, dumps = score(machine, directory, store)
    print_scores(totals)
    time_both(dumps, directory, store)
    if any(total["false"] for key, total in totals.items() if "ours" in key):
        sys.exit("shstk-bt showed a false frame")


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))

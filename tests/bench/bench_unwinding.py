#!/usr/bin/python3
"""Backtraces with no CFI, no symbols and no shadow stack, beside GDB and LLDB.

The cores, their true chains and the damage are those of bench_recovery.py. Each tool reads them
with copies of the program and its libraries from which all unwind tables and symbols are gone.
"""

import argparse
import functools
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.bare import bare_stops_of, root_of, shstk_bt_bare
from support.recovery import Case, gdb, read_listing, share, try_cases
from support.recovery_stops import ALL_SUBJECTS, UNSEEN_WITHOUT_CFI
from support.tools import need, run

BACKTRACE = "thread backtrace --count 2000"


def _library_folders(stop):
    return sorted({str(path.parent) for path in root_of(stop).rglob("*") if path.is_file()})


def gdb_bare(core, stop):
    search = f"solib-search-path {':'.join(_library_folders(stop))}"
    return gdb(core, stop, f"sysroot {root_of(stop)}", search)


def lldb(core, stop):
    commands = [
        "settings set symbols.enable-external-lookup false",
        r"settings set frame-format '#${frame.index} ${frame.pc}\n'",
        f"settings set target.exec-search-paths {' '.join(_library_folders(stop))}",
        f"platform select remote-linux --sysroot {root_of(stop)}",
        f"target create {stop.executable} --core {core}",
        BACKTRACE,
    ]
    options = [word for command in commands for word in ("-o", command)]
    output = run(need("lldb"), "-x", "-b", *options, status=None, errors="replace").stdout
    listing = output.partition(BACKTRACE)[2]
    return read_listing("\n".join(line.lstrip(" *") for line in listing.splitlines()))


def print_table(heading, groups):
    columns = ["Cases", "Whole chain", "Lists every surviving caller", "Shows a false frame"]
    columns += ["Leaves out frames unmarked", "Worst ms"]
    print(f"\n| {heading} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, results in groups.items():
        if results:
            cells = [name, len(results), share(results, "whole"), share(results, "survivors")]
            cells.append(sum(result.score.false_frame for result in results))
            cells.append(sum(result.score.unmarked_gap for result in results))
            cells.append(f"{max(result.seconds for result in results) * 1000:,.0f}")
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


def faults_of(result):
    checks = {
        "false frame": result.score.false_frame,
        "no gap_before": result.score.unmarked_gap,
        "intact, but called damaged": result.verdict == "damaged" and not result.case.lost,
        result.verdict: result.verdict not in ("damaged", "unknown"),
    }
    return [fault for fault, found in checks.items() if found]


def measure(heading, batches, options, pool):
    """Prints the tables for one kind of stack, and returns shstk-bt's results."""

    def results_of(tool):
        done = pool.map(functools.partial(try_cases, tool=tool), batches)
        return [result for batch in done for result in batch]

    def unseen(results, wanted=True):
        return [r for r in results if (r.case.stop.program in UNSEEN_WITHOUT_CFI) == wanted]

    ours = results_of(shstk_bt_bare)
    tools = {"shstk-bt, tuned on": unseen(ours, False), "shstk-bt": unseen(ours)}
    batches = [
        batch
        for batch in batches
        if batch[0].stop.program in UNSEEN_WITHOUT_CFI and batch[0].stop.number < options.beside
    ]
    if batches:
        tools |= {"GDB": results_of(gdb_bare), "LLDB": results_of(lldb)}
    print_table(heading, tools)
    by_program = {name: [r for r in ours if r.case.stop.program == name] for name in ALL_SUBJECTS}
    print_table("shstk-bt on", by_program)
    return ours


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help=f"of {' '.join(ALL_SUBJECTS)}")
    parser.add_argument("--stops", type=int, default=25, help="of each program")
    parser.add_argument("--cases", type=int, default=1, help="of damage, for each stop")
    parser.add_argument("--seed", type=int, default=1, help="of the damage")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--beside", type=int, default=4, help="stops of each for GDB and LLDB")
    parser.add_argument("--misses", action="store_true", help="name the intact stacks cut short")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(ALL_SUBJECTS):
        parser.error(f"there is no {', '.join(unknown)}; choose from {' '.join(ALL_SUBJECTS)}")
    os.environ["DEBUGINFOD_URLS"] = ""
    with ProcessPoolExecutor(options.jobs) as pool:
        record = functools.partial(bare_stops_of, count=options.stops)
        stops = [stop for own in pool.map(record, options.programs or ALL_SUBJECTS) for stop in own]
        results = measure("Intact", [[Case.intact(stop)] for stop in stops], options, pool)
        misses = [result for result in results if options.misses and not result.score.whole]
        seeds = [f"{options.seed}.{number}" for number in range(options.cases)]
        smashed = [[Case.random(stop, seed) for seed in seeds] for stop in stops]
        results += measure("Smashed", smashed, options, pool) if seeds else []
    print()
    for result in results:
        if faults_of(result) or result in misses:
            print(f"- {result.case.summary()}: {', '.join(faults_of(result)) or 'not whole'}")
    return "bench: shstk-bt gave a wrong trace" if any(map(faults_of, results)) else None


if __name__ == "__main__":
    sys.exit(main())

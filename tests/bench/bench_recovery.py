#!/usr/bin/python3
"""Backtraces of smashed stacks that had no shadow stack, beside GDB and eu-stack.

Packaged programs are stopped at work, once, and the cores are kept in the build folder. Each case
overwrites a copy from a point in one frame through one to four return addresses. The truth is the
chain that GDB found before the damage.
"""

import argparse
import functools
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.recovery import MODES, Case, gdb, keep, read_listing, share, shstk_bt, try_cases
from support.recovery_stops import SUBJECTS, UNTUNED, stops_of
from support.stopwatch import Contender, race
from support.tools import READERS, need, run


def eu_stack(core, stop):
    command = [need("eu-stack"), "-qn2000", "-e", stop.executable, f"--core={core}"]
    output = run(*command, status=None).stdout
    return read_listing(output.partition(f"TID {stop.truth['tid']}:")[2].partition("TID")[0])


def print_table(heading, groups, ours=True):
    columns = ["Cases", "Lists every surviving caller", "Whole chain", "Shows a false frame"]
    columns += ["Unmarked gap", "Not `damaged`"] * ours + ["Worst ms"]
    print(f"\n| {heading} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, results in groups.items():
        if not results:
            continue
        cells = [name, len(results), share(results, "survivors"), share(results, "whole")]
        cells.append(sum(result.score.false_frame for result in results))
        if ours:
            cells.append(sum(result.score.unmarked_gap for result in results))
            cells.append(sum(result.verdict != "damaged" for result in results))
        cells.append(f"{max(result.seconds for result in results) * 1000:,.0f}")
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_breakdown(results, programs):
    for heading, keys, key_of in (
        (
            "Weights",
            ["tuned", "untuned"],
            lambda case: "un" * (case.stop.program in UNTUNED) + "tuned",
        ),
        ("Program", programs, lambda case: case.stop.program),
        ("Mode", MODES, lambda case: case.mode),
        ("Frames lost", range(1, 5), lambda case: case.lost),
    ):
        print_table(heading, {key: [r for r in results if key_of(r.case) == key] for key in keys})


def print_cost(results):
    """Of the slowest case of each large program, run again with nothing beside it."""
    print("\n| Slowest case of | ms | Peak MiB |\n|---|--:|--:|")
    for program in ("python3", "cc1plus"):
        if own := [result for result in results if result.case.stop.program == program]:
            with tempfile.TemporaryDirectory() as scratch:
                core = keep(max(own, key=lambda result: result.seconds).case, Path(scratch, "core"))
                ours = Contender(program, [READERS / "shstk-bt", core], (1,), rounds=3)
                race([ours], Path(scratch))
            print(f"| {program} | {ours.best * 1000:,.0f} | {ours.peak:.0f} |")


def print_failures(results, options):
    print()
    for result in results:
        remarks = result.faults()
        if options.list != "faults" and not result.score.survivors:
            remarks.append("misses a survivor")
        elif options.list == "gaps" and not result.score.whole:
            remarks.append("not whole")
        if remarks:
            print(f"- {result.case.summary()}: {', '.join(remarks)}")


def measure(options, pool):
    def results_of(tool, batches):
        done = pool.map(functools.partial(try_cases, tool=tool), filter(None, batches))
        return [result for batch in done for result in batch]

    recorded = pool.map(functools.partial(stops_of, count=options.stops), options.programs)
    # A stop of each program in turn, so that a few cases are spread over all of them.
    stops = [stop for turn in zip(*recorded, strict=True) for stop in turn]
    damage = Case.stray if options.stray else Case.random
    batches = [
        [damage(stop, f"{options.seed}.{n}") for n in range(first, options.cases, len(stops))]
        for first, stop in enumerate(stops)
    ]
    intact = results_of(shstk_bt, [[Case.intact(stop)] for stop in stops])
    ours = results_of(shstk_bt, batches)
    right = sum(not result.faults() for result in intact)
    print(f"{len(stops)} stops of {len(options.programs)} programs; {right} are right when intact.")
    tools = {"shstk-bt": ours}
    if not options.alone:
        tools |= {"GDB": results_of(gdb, batches), "eu-stack": results_of(eu_stack, batches)}
    print_table("Tool", tools, ours=options.alone)
    print_breakdown(ours, options.programs)
    if not options.alone:
        print_cost(ours)
    print_failures(intact + ours, options)
    return any(result.score.false_frame for result in intact + ours)


def show_case(name, count):
    program, number, seed = name.split(":")
    stop = stops_of(program, count)[int(number)]
    damage = Case.stray if seed.startswith("stray") else Case.random
    case = Case.intact(stop) if seed == "intact" else damage(stop, seed.removeprefix("stray"))
    path = Path(tempfile.gettempdir(), f"recovery-{name.replace(':', '-')}.core")
    print(f"{case.explain()}\n{keep(case, path)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help=f"of {' '.join(SUBJECTS)}")
    parser.add_argument("--cases", type=int, default=800)
    parser.add_argument("--seed", type=int, default=1, help="of the damage")
    parser.add_argument("--stops", type=int, default=25, help="of each program")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--stray", action="store_true", help="write one word, and no run of bytes")
    parser.add_argument("--alone", action="store_true", help="leave out GDB and eu-stack")
    parser.add_argument(
        "--list",
        choices=["faults", "misses", "gaps"],
        default="faults",
        help="name also the cases that miss a survivor, or all that are not whole",
    )
    parser.add_argument("--case", metavar="ID", help="keep this case's core, and print its truth")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(SUBJECTS):
        parser.error(f"there is no {', '.join(unknown)}; choose from {' '.join(SUBJECTS)}")
    options.programs = options.programs or list(SUBJECTS)
    os.environ["DEBUGINFOD_URLS"] = ""
    if options.case:
        return show_case(options.case, options.stops)
    with ProcessPoolExecutor(options.jobs) as pool:
        return "bench: shstk-bt showed a false frame" if measure(options, pool) else None


if __name__ == "__main__":
    sys.exit(main())

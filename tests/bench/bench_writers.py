#!/usr/bin/python3
"""Suspects and writers of overflows planted in real programs, with AddressSanitizer as the truth.

The held-out programs are scored apart. Nothing may be tuned on them.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import planted
from support.planted_score import BUILDS, MEASURES, cases, prepare, total

SETS = {"tuning": planted.TUNING, "held-out": planted.HELD_OUT}


def print_row(program, build, some_cases):
    score = total(some_cases)
    cells = [str(score[name]) for name in MEASURES]
    if program == "all" and score["Cores"]:
        cells[1:4] = [
            f"{score[name]} ({score[name] / score['Cores']:.0%})" for name in MEASURES[1:4]
        ]
    print(f"| {program} | {build} | {' | '.join(cells)} |")


def measure(name, programs, folder, verbose):
    for program in programs:
        prepare(program, folder)
    found = {(each, build): cases(each, build, folder) for each in programs for build in BUILDS}
    everything = [case for some in found.values() for case in some]
    for case in everything:
        if verbose and case.is_miss():
            print(case.describe())
    print(f"\nThe {name} set: {len(everything) // len(BUILDS)} overflows.\n")
    print(f"| Program | Build | {' | '.join(MEASURES)} |\n|---|---|{'--:|' * len(MEASURES)}")
    for key, some in found.items():
        print_row(*key, some)
    for build in BUILDS:
        print_row("all", build, [case for each in programs for case in found[each, build]])
    print_row("all", "all", everything)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, help="score this set alone")
    parser.add_argument("--keep", type=Path, help="keep the builds and cores here, or reuse them")
    parser.add_argument("-v", "--verbose", action="store_true", help="describe each miss")
    parser.add_argument("programs", nargs="*", help="score these programs alone")
    options = parser.parse_args()
    if unknown := set(options.programs) - set(SETS.get(options.set, planted.ALL)):
        parser.error(f"there is no {', '.join(sorted(unknown))} in the set")
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        for name, members in SETS.items():
            programs = [each for each in members if each in (options.programs or members)]
            if programs and options.set in (None, name):
                measure(name, programs, folder, options.verbose)


if __name__ == "__main__":
    main()

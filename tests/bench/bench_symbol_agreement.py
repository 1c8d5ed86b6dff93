#!/usr/bin/python3
"""Compares names, lines and inlined calls with llvm-symbolizer's, and fails on any difference that
has no known cause. Takes further binaries as arguments.
"""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.agreement import KINDS, UNEXPLAINED, compare, sample_addresses
from support.tools import ROOT, compile_program, need, run

ADDRESSES_EACH = 15_000
SYSTEM_LIBRARIES = ["libc.so.6", "libpython3*[0-9].so.1.0", "debug/libstdc++.so.6.0.??"]


def build_subjects(directory):
    """The symbolizer's own sources stand for C."""
    sources = sorted([*ROOT.glob("symbolize/**/*.c"), *ROOT.glob("common/*.c")])
    c_flags = [f"-I{ROOT}", "-D_GNU_SOURCE", '-DSHSTK_VERSION=""', "-shared", "-fPIC", *sources]
    for c, cxx in [("gcc", "g++"), ("clang", "clang++")]:
        for version in (4, 5):
            flags = ["-O2", f"-gdwarf-{version}", "-Wl,--build-id"]
            library = directory / f"{c}, DWARF {version}"
            run(need(c), *flags, *c_flags, "-o", library)
            yield library
            program = directory / f"{cxx}, DWARF {version}"
            flags += ["-std=c++17", "-pthread"]
            yield compile_program("symbolize/templates.cc", program, *flags, compiler=cxx)


def main(directory):
    system = Path("/usr/lib/x86_64-linux-gnu")
    subjects = [*build_subjects(directory), *map(Path, sys.argv[1:])]
    subjects += [path for pattern in SYSTEM_LIBRARIES for path in system.glob(pattern)]
    total = Counter()
    for path in subjects:
        kinds, unexplained = compare(path, sample_addresses(path, ADDRESSES_EACH))
        total += kinds
        for difference in unexplained[:3]:
            print(path.name, *difference, sep="\n  ", file=sys.stderr)
    print(f"{total.total():,} addresses in: {'; '.join(path.name for path in subjects)}.\n")
    print("| Beside llvm-symbolizer 19 | Addresses |")
    print("|---|--:|")
    for kind in KINDS:
        print(f"| {kind} | {total[kind]:,} |")
    return 1 if total[UNEXPLAINED] else 0


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(Path(scratch)))

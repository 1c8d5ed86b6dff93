"""What heaptrack costs a real C++ program, with its own unwinder and with libshstk-backtrace."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import heaptrack
from support.compilers import SHSTK_CC
from support.real_programs import REAL_PROGRAMS
from support.tools import BUILD, need, run

ROUNDS = 5
LIBRARY = BUILD / "libshstk-backtrace.so"


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def main():
    print("Elapsed time, with heaptrack's helper processes: the median of", ROUNDS, "rounds.\n")
    print("| Workload | Plain | Plain, heaptrack | `shstk-cc`, heaptrack, our library | Stacks |")
    print("|---|--:|--:|--:|--:|")
    program = REAL_PROGRAMS["cxx"]
    with tempfile.TemporaryDirectory(prefix="shstk-bench-") as scratch:
        top = Path(scratch)
        plain = program.build(top / "plain", [need("gcc")])
        ours = program.build(top / "ours", [SHSTK_CC, need("gcc")])
        for name, words in program.workloads(top).items():
            rounds = [
                (
                    seconds(run, plain, *words),
                    seconds(heaptrack.record, [plain, *words], top / "own"),
                    seconds(heaptrack.record, [ours, *words], top / "served", LIBRARY),
                )
                for _ in range(ROUNDS)
            ]
            alone, own, served = map(median, zip(*rounds, strict=True))
            found = [heaptrack.stacks(next(top.glob(f"{way}.*"))) for way in ("own", "served")]
            agreement = f"the same {len(found[0])}" if found[0] == found[1] else "different"
            cells = [f"{each:.2f} s ({each / alone:.1f}x)" for each in (own, served)]
            print(f"| {name} | {alone:.2f} s | {' | '.join(cells)} | {agreement} |", flush=True)


if __name__ == "__main__":
    main()

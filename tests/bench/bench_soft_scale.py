"""What a software shadow stack adds to each thread and context, as their number grows."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.runtime import compile_soft
from support.tools import compile_program, run

ROUNDS = 7
SIZES = [("threads", 1_000), ("threads", 10_000), ("contexts", 10_000), ("contexts", 100_000)]


def best(programs, kind, count):
    """For each program: time, address space and mappings. They take turns, so noise is shared."""
    samples = [
        [
            [float(word) for word in run(program, kind, str(count)).stdout.split()]
            for program in programs
        ]
        for _ in range(ROUNDS)
    ]
    return [min(rows) for rows in zip(*samples, strict=True)]


def main():
    print(
        f"Each has 64 KiB of stack. Processor time to start one more, the best of {ROUNDS} runs.\n"
    )
    print("| Live | Plain | shstk-cc | Times plain | Address space | Mappings |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        programs = [
            build("bench/scale.c", Path(folder) / build.__name__, "-O2")
            for build in (compile_program, compile_soft)
        ]
        for kind, count in SIZES:
            plain, soft = best(programs, kind, count)
            times = f"{plain[0]:.1f} µs | {soft[0]:.1f} µs | {soft[0] / plain[0]:.2f}"
            room = f"{soft[1] / plain[1] - 1:+.0%} | {soft[2] - plain[2]:+.0f}"
            print(f"| {count:,} {kind} | {times} | {room} |")


if __name__ == "__main__":
    main()

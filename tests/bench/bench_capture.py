"""The cost of one capture, beside the other ways to get the same addresses."""

import contextlib
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.runtime import compile_linked, compile_soft
from support.tools import run
from vm.cache import Unavailable
from vm.machine import Guest, Native, has_shadow_stack
from vm.project import project_files

SOURCE = "bench/capture.c"
FLAGS = ["-O2", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer", "-mno-red-zone"]
FLAGS += ["-l:libstdc++.so.6"]
DEPTHS = [8, 64, 512]
OTHER_MODES = {
    "qsort": "through `qsort`",
    "new": "through `operator new`",
    "fresh": "all of them new",
    "cold": "cold",
}
OURS = "shstk_capture"


def costs(output, depth):
    """Each method's cost, once their answers are seen to agree."""
    rows = [line.split("\t") for line in output.splitlines()]
    answers = {tuple(row[2:]) for row in rows if not row[0].startswith(("memcpy", "format"))}
    assert [len(answer) for answer in answers] == [depth], f"the methods disagree:\n{output}"
    return {row[0]: float(row[1]) for row in rows}


def cell(row, name, unit):
    cost = f"{row[name]:,.{int(unit == ' ns' and row[name] < 100)}f}{unit}"
    return cost if name == OURS else f"{cost} ({row[name] / row[OURS]:,.2f}x)"


def print_table(title, unit, rows):
    names = list(next(iter(rows.values())))
    print(f"{title}\n\n| Frames | {' | '.join(names)} |\n|---{'|--:' * len(names)}|")
    for label, row in rows.items():
        cells = [cell(row, name, unit) if name in row else "" for name in names]
        print(f"| {label} | {' | '.join(cells)} |")
    print(flush=True)


def time_captures(program, kind, title):
    def row(mode, depth):
        return costs(run(program, mode, kind, str(depth), timeout=600).stdout, depth)

    rows = {depth: row("hot", depth) for depth in DEPTHS}
    rows |= {f"64, {label}": row(mode, 64) for mode, label in OTHER_MODES.items()}
    print_table(title, " ns", rows)


def count_instructions(program):
    native = has_shadow_stack()
    machine = Native() if native else Guest(project_files())
    with contextlib.nullcontext() if native else contextlib.closing(machine):
        results = {
            depth: machine.run(f"{program} steps hardware {depth}", cwd=program.parent)
            for depth in DEPTHS
        }
    rows = {depth: costs(result.stdout, depth) for depth, result in results.items()}
    where = "this CPU" if native else "an emulated CPU"
    print_table(
        f"Instructions on the hardware shadow stack of {where}, by single-stepping:", "", rows
    )


def main():
    with tempfile.TemporaryDirectory(prefix="shstk-bench-") as scratch:
        soft = compile_soft(SOURCE, Path(scratch, "soft"), *FLAGS)
        hard = compile_linked(SOURCE, Path(scratch, "hard"), *FLAGS)
        time_captures(soft, "software", "Time on the software shadow stack (multiples of ours):")
        if has_shadow_stack():
            time_captures(hard, "hardware", "Time on this CPU's hardware shadow stack:")
        try:
            count_instructions(hard)
        except Unavailable as prerequisite:
            print(f"No instruction count: it needs {prerequisite}.")


if __name__ == "__main__":
    main()

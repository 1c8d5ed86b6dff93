#!/usr/bin/python3
"""shstk-bt on cores that are huge, wide or deep.

Each is grown from GDB's core of a real recursion, so that its frames are named and cross-checked
as any others. The shadow stacks are written by this script.
"""

import json
import os
import struct
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.cores import NT_PRSTATUS, PAGE, Core, Segment, thread_notes
from support.crashes import compile_scenarios
from support.stopwatch import Contender, race
from support.tools import BUILD, need, run

SHSTK_BT = BUILD / "shstk-bt"
GIB = 1 << 30
ARENA = 0x1000_0000_0000
SHORT = 20  # frames


class Recursion:
    """A core of two functions that call each other, and one round of their stack."""

    def __init__(self, folder):
        program, path = compile_scenarios("plain", folder / "crash"), folder / "seed"
        steps = ["-ex", "run mutual_recursion", "-ex", f"gcore {path}"]
        run(need("gdb"), "-nx", "-batch", *steps, program)
        frames = json.loads(run(SHSTK_BT, "--json", path, status=1).stdout)["threads"][0]["frames"]
        self.pc, self.first, *self.round = (int(frame["pc"], 16) for frame in frames[:4])
        self.core = Core.read(path)
        top = self.core.register("rsp")
        stack = self.core.segment(top)
        live = stack.data[top - stack.address :]
        marker = struct.pack("<Q", self.round[0])
        start = live.index(marker)
        self.head, self.unit = live[:start], live[start : live.index(marker, start + 1)]

    def grown(self, threads, frames):
        notes = [note for note in self.core.notes if note.type != NT_PRSTATUS]
        core = Core(notes, list(self.core.segments))
        rounds = (frames - 2) // 2
        stack = self.head + self.unit * (rounds + 1)
        shadow = struct.pack("<Q", self.first) + struct.pack("<2Q", *self.round) * rounds
        address = ARENA
        for tid in range(1, threads + 1):
            pointers = []
            for data in stack, shadow:
                size = len(data) + -len(data) % PAGE
                core.segments.append(Segment(address, size, data=data, hole=size - len(data)))
                pointers.append(address + size - len(data))
                address += size + PAGE
            core.notes += thread_notes(tid, self.pc, *pointers)
        return core


def with_heap(core, size, data):
    core.segments.insert(0, Segment(ARENA // 2, size, data=data, hole=size - len(data)))
    return core


def measure(folder):
    recursion = Recursion(folder)
    shapes = {}

    def contender(name, core, rounds, piped=False, **layout):
        path = core.write(folder / f"core{len(shapes)}", **layout)
        command = [SHSTK_BT, "--json", path]
        if piped:
            command = ["sh", "-c", f'cat "{path}" | "{SHSTK_BT}" --json -']
        return Contender(name, command, rounds=rounds)

    def add(name, threads, frames, rounds=3, heap=None, **options):
        core = recursion.grown(threads, frames)
        each = contender(name, with_heap(core, *heap) if heap else core, rounds, **options)
        shapes[name] = each, threads, frames
        return each

    small = add("small", 1, SHORT, 15)
    sparse = add("20 GiB, sparse", 1, SHORT, 15, (20 * GIB, b"not zero"))
    dense = (GIB, b"not zero" * (GIB // 8))
    piped = add("1 GiB through a pipe", 1, SHORT, 1, dense, piped=True)
    late = add("the same, notes last", 1, SHORT, 1, dense, piped=True, notes_last=True)
    wide = [add(f"{count:,} threads", count, SHORT) for count in (1000, 10_000)]
    deep = [add(f"{count:,} frames", 1, count) for count in (100_000, 1_000_000)]
    race([each for each, _, _ in shapes.values()], folder)

    for each, threads, frames in shapes.values():
        counts = (each.output.count(word) for word in ('"verdict": "intact"', '"source": '))
        assert tuple(counts) == (threads, threads * frames), each.name

    bounds = {sparse.name: (small, 2, 64), piped.name: (None, 0, 128), late.name: (None, 0, 128)}
    bounds |= {larger.name: (smaller, 15, 2048) for smaller, larger in (wide, deep)}
    print("Generated cores, to the last line of --json; best run; every frame checked.\n")
    print("| Core | ms | Peak MiB | Bound | Met |\n|---|--:|--:|---|---|")
    for each, _, _ in shapes.values():
        base, factor, mebibytes = bounds.get(each.name, (None, 0, 0))
        words = [f"under {mebibytes} MiB"] * bool(mebibytes)
        met = each.peak < mebibytes and each.best < 30
        if base:
            words.append(f"{factor} times {base.name} (is {each.best / base.best:.1f})")
            met &= each.best <= factor * base.best
        verdict = ("yes" if met else "no") if words else ""
        cells = each.name, f"{each.best * 1000:,.0f}", f"{each.peak:.0f}", "; ".join(words), verdict
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))

#!/usr/bin/python3
"""From a small core to the last line of its trace, beside GDB and eu-stack.

GDB writes the core on this machine, with no shadow stack, so shstk-bt unwinds the ordinary way. The
time is mostly that of reading the C library's compressed debug file, which is the same either way.
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.stopwatch import Contender, race
from support.symbols import dump_core
from support.tools import BUILD, compile_program, need, run

PARTIAL = 1  # shstk-bt's status for ordinary unwinding


def check_agreement(core, contenders):
    """Each must show the source line of every frame up to main, where GDB stops."""
    report = json.loads(run(BUILD / "shstk-bt", "--json", core, status=PARTIAL).stdout)
    frames = report["threads"][0]["frames"]
    frames = frames[: [frame["function"] for frame in frames].index("main") + 1]
    assert all(frame["line"] for frame in frames), "needs libc6-dbg"
    places = [re.escape(f"{Path(frame['file']).name}:{frame['line']}") for frame in frames]
    for contender in contenders:
        assert re.search(r"\b.*".join(places), contender.output, re.DOTALL), contender.output


def measure(directory):
    program = compile_program("symbolize/aborts.c", directory / "aborts", "-O2")
    core = dump_core(program, directory / "core")
    gdb = [need("gdb"), "-nx", "-batch"]
    ours = Contender("shstk-bt", [BUILD / "shstk-bt", core], (PARTIAL,))
    contenders = [
        ours,
        Contender("eu-stack -i -s", [need("eu-stack"), "-is", "-e", program, f"--core={core}"]),
        Contender("gdb -batch -ex bt", [*gdb, "-ex", "bt", program, core]),
    ]
    race(contenders, directory)
    check_agreement(core, contenders)
    print("A small core without a shadow stack, with libc's debug file; best run; lines agree.\n")
    print("| Tool | ms | Times ours | Peak MiB |")
    print("|---|--:|--:|--:|")
    for contender in contenders:
        print(f"| {contender.name} | {contender.row(ours)} |")


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))

#!/usr/bin/python3
"""How long each tool holds a live process of 100 threads.

A preloaded ptrace() notes when each thread is asked to stop and when it is let go. The process has
a software shadow stack.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.runtime import compile_soft
from support.tools import BUILD, compile_program, need, run

THREADS = 100
ROUNDS = 9


def hold(command, shim, log):
    """Milliseconds from the first stop to the last release, and of the longest single hold."""
    log.unlink(missing_ok=True)
    shown = run(*command, env={**os.environ, "LD_PRELOAD": str(shim), "HOLD_LOG": str(log)}).stdout
    assert shown.count("idler") == THREADS - 1, shown
    stops, releases = {}, {}
    for event, tid, nanoseconds in map(str.split, log.read_text().splitlines()):
        (stops if event == "stop" else releases).setdefault(tid, int(nanoseconds) / 1e6)
    assert len(stops) == THREADS
    longest = max(releases[tid] - stops[tid] for tid in stops)
    return max(releases.values()) - min(stops.values()), longest


def measure(folder):
    program = compile_soft("bt/living.c", folder / "living", "-O2")
    shim = compile_program("bt/hold_log.c", folder / "shim.so", "-O2", "-shared", "-fPIC")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([program, str(THREADS - 1)], **pipes) as process:
        process.stdout.readline()
        pid = str(process.pid)
        gdb = [need("gdb"), "-nx", "-batch", "-p", pid, "-ex", "thread apply all bt"]
        tools = {
            "shstk-bt -p": [BUILD / "shstk-bt", "-p", pid],
            "eu-stack -p": [need("eu-stack"), "-p", pid],
            "gdb -p, thread apply all bt": gdb,
        }
        rounds = [
            [hold(tool, shim, folder / "log") for tool in tools.values()] for _ in range(ROUNDS)
        ]
        process.communicate()
    best = [min(times) for times in zip(*rounds, strict=True)]
    print(f"A process of {THREADS} threads with a software shadow stack; best of {ROUNDS}.\n")
    print("| Tool | First stop to last release, ms | Times ours | Longest for one thread, ms |")
    print("|---|--:|--:|--:|")
    for name, (span, longest) in zip(tools, best, strict=True):
        print(f"| {name} | {span:.1f} | {span / best[0][0]:.1f} | {longest:.1f} |")


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))

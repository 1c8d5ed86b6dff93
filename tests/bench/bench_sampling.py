#!/usr/bin/python3
"""shstk-bt --sample on Lua, beside perf record with frame pointers and with DWARF.

Lua is built by shstk-cc with frame pointers. With --figures, this also prints the manual's audit
and draws its flame graphs.
"""

import collections
import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import flame_graph
from support.compilers import SHSTK_CC
from support.real_programs import REAL_PROGRAMS, WORKLOADS
from support.stopwatch import Contender, race
from support.tools import BUILD, ROOT, need, run

FRAME_POINTERS = ["-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"]
ROUNDS = 61
# It runs the workload as often as each line of its input says, and then answers.
DRIVER = f"""
    local answer, work = print, assert(loadfile("{WORKLOADS / "library.lua"}"))
    print = function() end
    for times in io.lines() do
      for _ = 1, tonumber(times) do work() end
      answer("done")
      io.stdout:flush()
    end
"""


@contextlib.contextmanager
def started(lua):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    (lua.parent / "work.lua").write_text(DRIVER)
    with subprocess.Popen(["./lua", "work.lua"], cwd=lua.parent, **pipes) as process:
        try:
            time_work(process, 1)
            yield process
        finally:
            process.kill()


def time_work(process, times):
    start = time.perf_counter()
    print(times, file=process.stdin)
    while process.stdout.readline() != "done\n":
        assert process.poll() is None
    return time.perf_counter() - start


def ours(pid, seconds, rate, *options):
    return [BUILD / "shstk-bt", f"-p{pid}", f"--sample={seconds}", f"--rate={rate}", *options]


def perf(pid, folder, how, rate):
    options = ["-q", "-N", "-ecpu-clock:u", f"-F{rate}", f"--call-graph={how}"]
    return ["perf", "record", *options, f"-o{folder}/perf.data", f"-p{pid}"]


def perf_runs(folder):
    probe = ["perf", "record", "-N", "-ecpu-clock:u", f"-o{folder}/perf.data", "true"]
    return shutil.which("perf") and run(*probe, status=None).returncode == 0


def seconds_on_cpu(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def measure_slowdowns(process, samplers):
    """Each timed run lies between two plain ones, and starts once its sampler has settled.

    A shared machine's speed wanders, which hardly changes the share of a run that is spent waiting.
    """
    added, waiting = collections.defaultdict(list), collections.defaultdict(list)
    for _, (name, command) in itertools.product(range(ROUNDS), samplers.items()):
        before = time_work(process, 1)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, **quiet) as sampler:
            time_work(process, 1)
            start = seconds_on_cpu(process.pid)
            sampled = time_work(process, 1)
            waiting[name].append(1 - (seconds_on_cpu(process.pid) - start) / sampled)
            assert sampler.poll() is None
            sampler.send_signal(signal.SIGINT)
        time_work(process, 1)  # The first run is slow after the pause in which perf ends.
        added[name].append(2 * sampled / (before + time_work(process, 1)) - 1)
    return {
        name: f"{median_and_bounds(added[name])} | {statistics.median(waiting[name]):.2%}"
        for name in samplers
    }


def median_and_bounds(values):
    """With its 95% confidence interval, from the ranks."""
    values, middle, reach = sorted(values), len(values) // 2, round(0.98 * len(values) ** 0.5)
    return f"{values[middle]:+.1%} ({values[middle - reach]:+.1%} to {values[middle + reach]:+.1%})"


def folded(pid, seconds, rate, which="true"):
    lines = run(*ours(pid, seconds, rate, f"--folded={which}"), status=None).stdout.splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines)
    return {tuple(stack.split(";")): int(count) for stack, count in pairs}


def perf_stacks(pid, folder, how):
    run(*perf(pid, folder, how, 499), "sleep", "5")
    text = run("perf", "script", f"-i{folder}/perf.data", "-Fip,sym", "--no-inline").stdout
    samples = (re.findall(r"^\s+\w+ (\S+)", each, re.M) for each in text.split("\n\n"))
    return collections.Counter(tuple(reversed(names)) for names in samples if names)


class Judge:
    """perf's samples are of other instants than ours, so they are judged by the true calls.

    A stack is right if it starts at main, and each of its calls is in some true stack.
    """

    def __init__(self, lua, true_stacks):
        names = re.findall(r" [tT] (\w+)", run(need("nm"), lua).stdout)
        self.own = set(names) - {"_start", "_init"}
        self.calls = {
            call for stack in true_stacks for call in itertools.pairwise(self.plain(stack))
        }

    def plain(self, stack):
        """From main on, with one name for each stretch in a library."""
        names = [name.split(".")[0] for name in stack]
        names = [name if name in self.own else "[library]" for name in names]
        names = [name for name, _ in itertools.groupby(names)]
        return names[names.index("main") :] if "main" in names else []

    def share_right(self, stacks):
        plain = ((self.plain(stack), count) for stack, count in stacks.items())
        right = (n for names, n in plain if names and self.calls >= set(itertools.pairwise(names)))
        return sum(right) / sum(stacks.values())


def print_rates(pid, folder):
    print("\n| Seconds | Hz | Samples a second | Partial | Distinct stacks | Peak MiB |")
    print("|--:|--:|--:|--:|--:|--:|")
    for seconds, rate in (3, 1000), (30, 1000):
        one = Contender("", ours(pid, seconds, rate, "--compare", "--json"), (0, 1), rounds=1)
        race([one], folder)
        report = json.loads(one.output)
        cells = [seconds, rate, round(report["samples"] / report["seconds"]), report["partial"]]
        cells += [len(report["stacks"]), round(one.peak, 1)]
        print(f"| {' | '.join(f'{cell:,}' for cell in cells)} |")


def make_figures(pid, judge):
    print(run(*ours(pid, 10, 99, "--compare", "-n5"), status=None).stdout)
    graphs = {
        "True stacks": folded(pid, 5, 1000),
        "By frame pointers": folded(pid, 5, 1000, "frame-pointers"),
    }
    picture = flame_graph.draw(graphs, lambda name: name.split(".")[0] not in judge.own)
    (ROOT / "docs" / "sampling.svg").write_text(picture)


def measure(folder):
    lua = REAL_PROGRAMS["lua"].build(folder, [SHSTK_CC, need("gcc")], FRAME_POINTERS)
    with started(lua) as process:
        pid = process.pid
        samplers = {"shstk-bt --sample": ours(pid, 600, 99, "--compare")}
        methods = ("fp", "dwarf") if perf_runs(folder) else ()
        samplers |= {
            f"perf record --call-graph={how}": perf(pid, folder, how, 99) for how in methods
        }
        slowdowns = measure_slowdowns(process, samplers | {"none": ["sleep", "600"]})
        print(10**9, file=process.stdin)
        judge = Judge(lua, folded(pid, 10, 5000))
        stacks = [folded(pid, 5, 499), *(perf_stacks(pid, folder, how) for how in methods)]
        print("| Sampler, at 99 Hz | Lua's added time | Lua waits | Stacks right |")
        print("|---|--:|--:|--:|")
        for name, each in zip(samplers, stacks, strict=True):
            print(f"| {name} | {slowdowns[name]} | {judge.share_right(each):.1%} |")
        print(f"| none | {slowdowns['none']} | |")
        if not methods:
            print("\nperf does not run here.")
        print_rates(pid, folder)
        if "--figures" in sys.argv:
            make_figures(pid, judge)


if __name__ == "__main__":
    os.environ["DEBUGINFOD_URLS"] = ""
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))

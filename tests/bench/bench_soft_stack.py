"""What a software shadow stack costs four real programs, in running and in building.

--quick is for tuning shstk-cc. It keeps its builds in build/bench, where a profiler can run them,
makes the plain one only once, and races the new build against that of the previous run too.
"""

import argparse
import os
import resource
import shlex
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from operator import truediv
from pathlib import Path
from statistics import geometric_mean, median

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.compilers import SHSTK_CC
from support.real_programs import REAL_PROGRAMS, SHARED_LUA, STEP_TIMEOUT
from support.tools import BUILD, need, run

ROUNDS, QUICK_ROUNDS = 15, 9
PARALLEL_BUILDS = 2
PLAIN, OURS, PREVIOUS = "plain", "shstk-cc", "previous"
ENVIRONMENT = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
PROGRAMS = {**REAL_PROGRAMS, SHARED_LUA.name: SHARED_LUA}
# Each of these gets a table and a mean of its own.
PLAN = [("gcc", list(REAL_PROGRAMS)), ("gcc", [SHARED_LUA.name]), ("clang", list(REAL_PROGRAMS))]


@dataclass
class Result:
    """Processor time, in seconds, by the name of the build."""

    title: str
    building: dict
    workloads: dict  # such a dict for each workload

    def builds(self):
        return list(next(iter(self.workloads.values())))

    def ratios(self, build):
        return [seconds[build] / seconds[PLAIN] for seconds in self.workloads.values()]


def builds(compiler):
    """The command, the compiler's flags and the linker's flags of each build."""
    cc = need(compiler)
    ours = {
        PLAIN: ([cc], [], []),
        OURS: ([SHSTK_CC, cc], [], []),
    }
    peers = {
        "`-fstack-protector-all`": ([cc], ["-fstack-protector-all"], []),
        "AddressSanitizer": ([cc], ["-fsanitize=address"], []),
    }
    return ours if "clang" in compiler else ours | peers


def timed(function, *arguments, **options):
    """The processor time of the processes that a function runs, and its result."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = function(*arguments, **options)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, result


def race(commands, rounds):
    """Each build's time: the plain build's median, times the median of their ratios in a round.

    A shared machine has short spells of speed as well as of slowness. Runs that are next to each
    other mostly share a spell, so their ratio is far steadier than that of the best times.
    """
    times = {build: [] for build in commands}
    expected = run(*commands[PLAIN]).stdout
    order = list(commands)
    for _ in range(rounds):
        for build in order:
            seconds, result = timed(run, *commands[build], env=ENVIRONMENT)
            assert result.stdout == expected, f"{commands[build]} prints something else"
            times[build].append(seconds)
        order.reverse()
    plain = times[PLAIN]
    return {build: median(plain) * median(map(truediv, times[build], plain)) for build in times}


def race_workloads(program, folders, rounds):
    """Race the builds in these folders on each workload."""
    executables = {build: program.executable(folder) for build, folder in folders.items()}
    return {
        name: race({build: [path, *words] for build, path in executables.items()}, rounds)
        for name, words in program.workloads(folders[PLAIN]).items()
    }


def build_in_turn(program, folders, recipes):
    """The time of the plain build and of ours. They take turns by file, to meet the same load."""
    commands = {build: program.commands(folders[build], *recipes[build]) for build in (PLAIN, OURS)}
    seconds = dict.fromkeys(commands, 0.0)
    for step in zip(*commands.values(), strict=True):
        for build, command in zip(commands, step, strict=True):
            seconds[build] += timed(run, *command, timeout=STEP_TIMEOUT)[0]
    return seconds


def measure(program, compiler, rounds):
    recipes = builds(compiler)
    with tempfile.TemporaryDirectory() as top:
        folders = {build: Path(top, str(index)) for index, build in enumerate(recipes)}
        with ProcessPoolExecutor(PARALLEL_BUILDS) as pool:
            jobs = [
                pool.submit(program.build, folders[build], *recipe)
                for build, recipe in recipes.items()
                if build not in (PLAIN, OURS)
            ]
        for job in jobs:
            job.result()
        building = build_in_turn(program, folders, recipes)
        return Result(program.title, building, race_workloads(program, folders, rounds))


def kept_build(program, folder, recipe):
    """Build, unless `folder` has a whole build of these sources. Returns what that took."""
    record = folder / "seconds"
    changed = max(path.stat().st_mtime for path in program.files())
    if not record.exists() or record.stat().st_mtime < changed:
        seconds, _ = timed(program.build, folder, *recipe)
        record.write_text(str(seconds))
    return float(record.read_text())


def measure_quickly(program, compiler, rounds):
    top = BUILD / "bench" / Path(compiler).name / program.name
    folders = {build: top / build for build in (PLAIN, OURS, PREVIOUS)}
    if program.executable(folders[OURS]).exists():
        shutil.rmtree(folders[PREVIOUS], ignore_errors=True)
        folders[OURS].rename(folders[PREVIOUS])
    recipes = builds(compiler)
    building = {
        build: kept_build(program, folders[build], recipes[build]) for build in (PLAIN, OURS)
    }
    if not folders[PREVIOUS].exists():
        shutil.copytree(folders[OURS], folders[PREVIOUS])
    script = [
        f"{shlex.join(map(str, [program.executable(folders[OURS]), *words]))} # {name}\n"
        for name, words in program.workloads(folders[PLAIN]).items()
    ]
    (top / "commands").write_text("".join(script))
    return Result(program.title, building, race_workloads(program, folders, rounds))


def print_row(*cells):
    print("|", " | ".join(cells), "|")


def print_heading(first, *others):
    print_row(first, *others)
    print("|---|" + "--:|" * len(others))


def slowdown(ratio):
    return f"{ratio - 1:+.1%}"


def print_run_times(results):
    others = [build for build in results[0].builds() if build != PLAIN]

    def print_summary(title, summarize, some):
        ratios = [summarize([summarize(each.ratios(build)) for each in some]) for build in others]
        print_row(f"**{title}**", "", *(f"**{slowdown(ratio)}**" for ratio in ratios))

    print_heading("Workload", "Plain", *others)
    for result in results:
        for name, seconds in result.workloads.items():
            cells = [slowdown(seconds[build] / seconds[PLAIN]) for build in others]
            print_row(f"{result.title}: {name}", f"{seconds[PLAIN]:.3f} s", *cells)
        print_summary(f"{result.title}, mean", geometric_mean, [result])
        print_summary(f"{result.title}, worst", max, [result])
    print_summary("Mean of the programs", geometric_mean, results)
    print_summary("Worst workload", max, results)


def print_build_times(results):
    print_heading("One build of", "Plain", OURS, "Added")
    for result in results:
        plain, ours = result.building[PLAIN], result.building[OURS]
        print_row(result.title, f"{plain:.1f} s", f"{ours:.1f} s", slowdown(ours / plain))


def report(compiler, results):
    print(f"\n### {run(compiler, '--version').stdout.splitlines()[0]}\n")
    print_run_times(results)
    print()
    print_build_times(results)
    sys.stdout.flush()


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help=f"some of: {' '.join(PROGRAMS)}")
    parser.add_argument("--quick", action="store_true", help="only plain and shstk-cc builds")
    parser.add_argument("--compiler", help="only this C compiler, such as clang-19")
    parser.add_argument("--rounds", type=int, help="how often to run each workload")
    options = parser.parse_args()
    if unknown := [name for name in options.programs if name not in PROGRAMS]:
        parser.error(f"there is no {', '.join(unknown)}; choose from {' '.join(PROGRAMS)}")
    return options


def plan(options):
    """Each table's compiler, and the names of its programs."""
    if options.compiler or options.quick:
        return [(options.compiler or "gcc", options.programs or list(REAL_PROGRAMS))]
    wanted = options.programs or list(PROGRAMS)
    chosen = [(cc, [name for name in names if name in wanted]) for cc, names in PLAN]
    return [(cc, names) for cc, names in chosen if names]


def main(options):
    rounds = options.rounds or (QUICK_ROUNDS if options.quick else ROUNDS)
    method = measure_quickly if options.quick else measure
    print(f"Processor time over a plain `-O2` build, the median of {rounds} rounds.", end=" ")
    print("Means are geometric.", flush=True)
    for compiler, names in plan(options):
        programs = [PROGRAMS[name] for name in names]
        for program in programs:
            program.files()  # Fetching them is no part of a build's time.
        report(compiler, [method(program, compiler, rounds) for program in programs])


if __name__ == "__main__":
    main(parse_options())

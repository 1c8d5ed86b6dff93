"""Smashed stacks with no shadow stack: the callers that survive, and those that can be deduced."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.cores import Core
from support.recovery import Backtrace, Case, Score, keep, read_thread, score, try_cases
from support.recovery_stops import SUBJECTS, stops_of
from support.tools import ARCH, compile_program, need, run
from support.traces import SHSTK_BT, functions, text, trace

LANDING_PADS = {
    "x86_64": ["-fcf-protection=branch", "-Wl,-z,ibtplt"],
    "aarch64": ["-mbranch-protection=bti"],
}[ARCH]
BUILDS = {
    "plain": ["-fomit-frame-pointer"],
    "frame-pointers": ["-fno-omit-frame-pointer"],
    "stripped-landing-pads": ["-s", "-Wl,-z,now", *LANDING_PADS],
    "stripped-fixed-address": ["-s", "-fno-omit-frame-pointer", "-no-pie", "-fno-pie"],
}
# The one at which the thread stops in parse_field. On AArch64 a wrong return goes ahead.
ENDING = "text" if ARCH == "x86_64" else "trap"
every_build = pytest.mark.parametrize("flags", BUILDS.values(), ids=BUILDS)
WHOLE = Score(survivors=True, whole=True, false_frame=False, unmarked_gap=False)
WITH_GAP = Score(survivors=True, whole=False, false_frame=False, unmarked_gap=False)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def build_with(*flags, library_flags=()):
        folder = tmp_path_factory.mktemp("recovery")
        common = ["-O2", "-fno-stack-protector", *flags]
        shared = [*common, *library_flags, "-shared", "-fPIC"]
        library = compile_program("bt/recovery_library.c", folder / "libparse.so", *shared)
        return compile_program("bt/recovery.c", folder / "recovery", *common, library, "-pthread")

    return build_with


@dataclass
class Crash:
    program: Path
    thread: dict
    pcs: list  # the truth about the callers of parse_field
    slots: list
    lost: int

    @property
    def callers(self):
        """The frames that follow those of ordinary unwinding."""
        return [f for f in self.thread["frames"] if f["source"] not in ("registers", "unwind")]

    @property
    def score(self):
        frames = [self.thread["frames"][0], *self.callers]
        truth = [(pc, index >= self.lost) for index, pc in enumerate(self.pcs)]
        return score(read_thread({**self.thread, "frames": frames}), truth)

    def assert_recovered(self):
        assert self.score == WHOLE
        survivors = len(self.pcs) - self.lost
        sources = [frame["source"] for frame in self.callers]
        assert sources == ["deduced"] * self.lost + ["scan"] * survivors
        # After a wild return, the function that returned is missing.
        wild = self.thread["frames"][0]["module"] is None
        gaps = [frame["gap_before"] for frame in self.callers]
        assert gaps == [wild] + [False] * (len(gaps) - 1)
        assert self.thread["check"]["verdict"] == "damaged"


@pytest.fixture
def crash(build, dump):
    def run_to_crash(scenario, lost, ending, flags=(), **options):
        program = build(*flags, **options)
        core = dump(program, scenario, lost, ending)
        thread = trace(core, status=1)["threads"][0]
        assert thread["crashed"] and thread["shadow_stack"] is None
        truth = [int(word, 16) for word in (program.parent / "truth").read_text().split()]
        return Crash(program, thread, truth[::2], truth[1::2], lost)

    return run_to_crash


@every_build
@pytest.mark.parametrize("lost", [1, 3])
@pytest.mark.parametrize("ending", ["text", "zeros", "trap"], ids=["ret", "wild", "before-ret"])
def test_one_path_of_direct_calls_is_deduced(crash, flags, lost, ending):
    crashed = crash("direct", lost, ending, flags)
    assert (int(crashed.thread["frames"][0]["pc"], 16) == 0) == (ending == "zeros")
    assert len(crashed.thread["frames"]) == 1 + len(crashed.pcs)
    crashed.assert_recovered()


@every_build
def test_abort_in_stack_chk_fail(crash, flags):
    crashed = crash("direct", 2, "text", [*flags, "-fstack-protector-strong"])
    *inner, victim = crashed.thread["frames"][: -len(crashed.callers)]
    assert "__stack_chk_fail" in functions(inner)
    assert victim["module"] == str(crashed.program)
    crashed.assert_recovered()


@every_build
@pytest.mark.parametrize(
    ("scenario", "lost"),
    [("thread", 2), ("tail_call", 2), ("cold", 1), ("plt", 3)],
)
def test_shapes_of_calls(crash, flags, scenario, lost):
    crash(scenario, lost, ENDING, flags).assert_recovered()


@every_build
@pytest.mark.parametrize(("scenario", "lost"), [("stale", 1), ("array", 2), ("handlers", 1)])
def test_what_ended_calls_left_is_passed_over(crash, flags, scenario, lost):
    crashed = crash(scenario, lost, ENDING, flags)
    assert not crashed.score.false_frame and not crashed.score.unmarked_gap
    if ARCH == "x86_64":  # With a link register, some of these leave too much doubt.
        assert crashed.score.survivors
        if scenario != "handlers":
            crashed.assert_recovered()


@pytest.mark.parametrize(
    ("scenario", "function", "reason"),
    [("stale", None, "does-not-unwind"), ("handlers", "first_handler", "doubtful")],
)
@pytest.mark.only("x86_64", "with a link register, these leave other addresses behind")
def test_explain_says_why_each_word_was_taken_or_rejected(build, dump, scenario, function, reason):
    core = dump(build(), scenario, 1, ENDING)
    thread = trace("--explain", core, status=1)["threads"][0]
    words = thread.pop("scanned_words")
    assert thread == trace(core, status=1)["threads"][0]
    taken = [word for word in words if word["taken"]]
    scanned = [frame["pc"] for frame in thread["frames"] if frame["source"] == "scan"]
    assert [word["value"] for word in taken] == scanned
    assert [word["reason"] for word in taken] == ["resumes"] + ["caller"] * (len(taken) - 1)
    memory = Core.read(core)
    assert all(memory.word(int(word["slot"], 16)) == int(word["value"], 16) for word in words)
    stale = [word for word in words if word["reason"] == reason]
    assert stale and function in (None, stale[0]["function"])

    numbers = re.findall(r"\d[\d.e+-]*", taken[0]["explanation"])
    path, others, weight, live, total, percent, needed = map(float, numbers)
    assert weight == pytest.approx(path * others, rel=0.1)
    assert needed <= percent == pytest.approx(100 * live / total, rel=0.1)
    shown = text("--explain", core, status=1)
    assert f"Rejected: {stale[0]['explanation']}." in shown
    assert f"Taken: {taken[0]['explanation']}." in shown


def test_explain_is_for_one_target(tmp_path):
    assert (
        "--explain is for one core"
        in run(SHSTK_BT, "--explain", "--group", tmp_path, status=64).stderr
    )


@every_build
def test_a_call_through_a_pointer(crash, flags):
    crashed = crash("pointer", 1, ENDING, flags)
    if ARCH == "aarch64":
        # Frames are smaller, so more paths fit.
        assert not crashed.score.false_frame and not crashed.score.unmarked_gap
    elif "-fno-omit-frame-pointer" in flags:
        # A cold part calls parse_field too, and the size of its frame is then unknown.
        assert crashed.score == WITH_GAP
    else:
        crashed.assert_recovered()


@pytest.mark.only("x86_64", "GCC makes cold parts, and puts locals under the slot, only there")
def test_the_compiler_made_those_shapes(build):
    code = run(need("objdump"), "-d", "--no-show-raw-insn", build()).stdout
    bodies = {part.partition(">:")[0].partition("<")[2]: part for part in code.split("\n\n")}
    assert "<parse_field>" in bodies["with_cold_part.cold"]
    assert "call" not in bodies["forward"] + bodies["either"]
    assert "<library_parse@plt>" in bodies["call_library"]


@pytest.mark.only("x86_64", "GCC makes cold parts, and puts locals under the slot, only there")
def test_the_damage_and_the_suspect_are_named(crash):
    crashed = crash("direct", 2, "text")
    check = crashed.thread["check"]
    found = {int(each["slot"], 16): each["found"] for each in check["damage"]}
    assert found == dict.fromkeys(crashed.slots[:2], "0x4141414141414141")
    assert (check["suspect"]["function"], check["suspect"]["variable"]) == ("parse_field", "field")


@every_build
def test_two_paths_that_fit_leave_a_gap(crash, flags):
    crashed = crash("two_paths", 1, ENDING, flags)
    assert crashed.score == WITH_GAP
    candidates = crashed.thread["candidates"]
    assert len(candidates) == 2
    assert crashed.pcs[0] in [int(frame["pc"], 16) for frame in candidates]
    if "-s" not in flags:
        assert sorted(functions(candidates)) == ["left", "right"]


@every_build
def test_two_calls_in_one_function_give_other_pcs(crash, flags):
    crashed = crash("two_calls", 1, ENDING, flags)
    crashed.assert_recovered()
    assert len(crashed.callers[0]["other_pcs"]) == 1
    assert crashed.callers[0]["line"] is None


@every_build
def test_a_partly_overwritten_slot_chooses_between_paths(crash, flags):
    crashed = crash("two_paths", 1, "byte", flags)
    assert len(crashed.thread["frames"]) == 1 + len(crashed.callers)
    crashed.assert_recovered()


@pytest.mark.parametrize("build_name", ["plain", "frame-pointers"])
def test_a_frame_without_unwind_rules_is_not_damage(crash, build_name):
    no_rules = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    crashed = crash("plt", 0, "trap", BUILDS[build_name], library_flags=no_rules)
    assert len(crashed.pcs) == 2, "libgcc should have stopped in the library"
    assert crashed.thread["check"]["verdict"] == "unknown"
    chain = ["parse_field", "parse_line", "library_parse", "call_library", "plt", "main"]
    assert functions(crashed.thread["frames"])[: len(chain)] == chain


@pytest.mark.parametrize(
    ("shown", "gaps", "expected"),
    [
        ([{1}, {2, 9}, {1}, {3}], set(), WHOLE),
        ([{1}, {1}, {3}], {1}, WITH_GAP),
        ([{1}, {1}, {3}], set(), Score(True, False, False, True)),
        ([{1}, {3}], {1}, Score(False, False, False, False)),
        ([{1}, {9}, {1}, {3}], set(), Score(True, False, True, False)),
        ([{1}, {1}, {1}, {3}], {1}, Score(True, False, True, False)),
    ],
)
def test_the_scoring_itself(shown, gaps, expected):
    truth = [(1, True), (2, False), (1, True), (3, True)]
    assert score(Backtrace(shown, gaps), truth) == expected


def test_packaged_programs(tmp_path):
    """A quick part of bench_recovery.py.

    The stops differ between runs. About one run in a thousand would fall below a floor, by
    resampling the benchmark's cases for these programs.
    """
    programs = [
        name for name in ("lua5.4", "perl", "python3", "bash", "sed", "xz") if name in SUBJECTS
    ]
    results = []
    for stop in (stop for program in programs for stop in stops_of(program, 4)):
        results += try_cases([Case.intact(stop), *(Case.random(stop, seed) for seed in range(8))])
    damaged = [result for result in results if result.case.lost]
    for result in results:
        # Damage may go unnoticed, up to the floors below. Nothing may be invented.
        if result.faults() and (result.faults() != ["verdict unknown"] or not result.case.lost):
            core = keep(result.case, tmp_path / "core")
            pytest.fail(f"{result.faults()} in {core}\n{result.case.explain()}")
    assert sum(result.verdict == "damaged" for result in damaged) >= 0.97 * len(damaged)
    survivors, whole = (0.86, 0.14) if ARCH == "x86_64" else (0.68, 0.11)
    assert sum(result.score.survivors for result in damaged) >= survivors * len(damaged)
    assert sum(result.score.whole for result in damaged) >= whole * len(damaged)

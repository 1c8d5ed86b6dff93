"""Intact programs that switch stacks: no damage and no false frame, wherever they are stopped."""

import collections
import functools
import json
import re

import pytest

import shstk
from support.processes import IN_GUEST, running
from support.runtime import compile_soft
from support.tools import CROSS, PROGRAMS, compile_program, need, run
from support.traces import SHSTK_BT, trace

HAND = ["-DSWITCH=BY_HAND", PROGRAMS / "bt" / "fiber_switch.S"]
SWITCHES = {"ucontext": ["-DSWITCH=UCONTEXT"], "hand": HAND, "hand-with-rules": [*HAND, "-DRULES"]}
if not CROSS:
    SWITCHES["boost"] = ["-DSWITCH=BOOST", "-lboost_context"]
KINDS = {"plain": compile_program, "instrumented": compile_soft}
COMPILERS = [
    "g++ -O2",
    "g++ -O0",
    "clang++ -O2",
    "g++ -Os -static",
    "g++ -O1 -fno-omit-frame-pointer",
]

# Each stack of the program, from its outermost function in. A trace may show a part of only one.
CHAINS = [
    "main",
    "work schedule make_fiber",
    "work schedule run_fiber",
    *(
        f"start_{kind} {rest}"
        for kind in "ab"
        for rest in ("spin", *(f"outer_{kind} inner_{kind} {last}" for last in ("spin", "yield")))
    ),
]
# What may lie further out than those.
OUTER = r"_start|__libc_start_\w+|start_thread|clone3?|thread_start"
OUTER += "|fiber_trampoline|shstk_context_start"
NEVER_RUN = {"give_up", "fiber_returned"}
OWN = {name for chain in CHAINS for name in chain.split()} | NEVER_RUN


@pytest.fixture(scope="module")
def fibers(tmp_path_factory):
    @functools.cache
    def build(switch, kind, command):
        compiler, *flags = command.split()
        output = tmp_path_factory.mktemp("fibers") / "fibers"
        flags += ["-pthread", "-fno-stack-protector", "-U_FORTIFY_SOURCE", *SWITCHES[switch]]
        return KINDS[kind]("bt/fibers.cc", output, *flags, compiler=compiler)

    return build


def physical_frames(thread):
    """Each as its function's name, outermost first, with ... for a gap."""
    words, gap = [], False
    for frame in thread["frames"]:
        gap |= frame["gap_before"]
        if not frame["inlined"]:
            words += ["..."] * gap + [frame["function"] or ("?" if frame["module"] else "wild")]
            gap = False
    return [*["..."] * thread["gap_after"], *reversed(words)]


def is_true(words):
    if "wild" in words:
        return False
    own = [index for index, word in enumerate(words) if word in OWN]
    if not own:
        return True
    if not all(re.fullmatch(rf"{OUTER}|\.\.\.|\?", word) for word in words[: own[0]]):
        return False
    pattern = "".join(
        r"(\w+ )*" if w == "..." else f"{re.escape(w)} " for w in words[own[0] : own[-1] + 1]
    )
    return any(re.search(rf"\b{pattern}", f"{chain} ") for chain in CHAINS)


def faults_of(thread):
    words = physical_frames(thread)
    own = [word for word in words if word in OWN]
    is_whole = not own or any(chain.startswith(" ".join(own)) for chain in CHAINS)
    checks = {
        "damaged": thread["check"]["verdict"] == "damaged",
        "false frame": not is_true(words),
        "complete, but not whole": thread["complete"] and not is_whole,
    }
    return [f"{fault}: {' '.join(words)}" for fault, found in checks.items() if found]


def look_in_guest(guest, program, count, seed):
    script = f"""{IN_GUEST}
        start ./fibers {seed}
        for i in $(seq {count}); do {SHSTK_BT} --json -p $pid; done >looks
        finish"""
    assert guest.run(script, cwd=program.parent, timeout=1200).stdout == "ended 0\n"
    return re.split(r"^(?=\{)", (program.parent / "looks").read_text(), flags=re.M)[1:]


def look_here(program, count, seed):
    """One reader keeps the files open, which is most of the cost of a look."""
    reports = []
    with running(program, str(seed)) as child, shstk.Reader() as reader:
        for _ in range(count):
            with reader.open_process(child.pid) as snapshot:
                reports.append(snapshot.json())
    return reports


def look(machine, program, count, seed):
    """The threads of so many looks at one run, but for the first thread, which only waits."""
    reports = (
        look_in_guest(machine, program, count, seed) if CROSS else look_here(program, count, seed)
    )
    assert len(reports) == count
    return [thread for report in reports for thread in json.loads(report)["threads"][1:]]


def assert_all_true(threads):
    faults = collections.Counter(fault for thread in threads for fault in faults_of(thread))
    assert not faults, "\n".join(f"{count} {fault}" for fault, count in faults.most_common())
    chains = [physical_frames(thread) for thread in threads]
    in_fibers = [words for words in chains if {"inner_a", "inner_b"} & set(words)]
    whole = [words for words in in_fibers if {"start_a", "start_b"} & set(words)]
    print(f"{len(threads)} traces, {len(in_fibers)} deep in a fiber, {len(whole)} of those whole")
    assert len(whole) >= 0.9 * len(in_fibers)
    assert in_fibers or CROSS  # the emulator gives few looks, and spends them in system calls


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("switch", SWITCHES)
def test_some_looks(fibers, plain_machine, switch, kind):
    program = fibers(switch, kind, COMPILERS[0])
    assert_all_true(look(plain_machine, program, 4 if CROSS else 40, seed=1))


@pytest.mark.slow
@pytest.mark.native
@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("switch", SWITCHES)
def test_ten_thousand_looks_in_all(fibers, plain_machine, switch, kind, compiler):
    count = 10_000 // (len(SWITCHES) * len(KINDS) * len(COMPILERS))
    assert_all_true(look(plain_machine, fibers(switch, kind, compiler), count, seed=2))


@pytest.mark.only("x86_64", reason="it counts the instructions of this machine's switch")
def test_each_instruction_at_the_end_of_a_switch(fibers, tmp_path):
    """The registers are by then another fiber's, and the caller's frame rests on one of them."""
    steps = [
        "break inner_b",
        "ignore 1 40",
        "run 2 </dev/zero",
        "delete",
        "set scheduler-locking on",
    ]
    steps += ["break jump_fcontext", "continue", "stepi 18"]
    cores = [tmp_path / f"core{number}" for number in range(6)]
    steps += [step for core in cores for step in (f"gcore {core}", "stepi")]
    program = fibers("boost", "instrumented", "g++ -Os -static")
    run(need("gdb"), "-nx", "-batch", *(f"-ex={step}" for step in steps), program)
    for core in cores:
        thread = trace("--check", core, status=None)["threads"][0]
        assert "yield" in physical_frames(thread) and not faults_of(thread)


def places_for(switch):
    """Where the stacks lie. An array in a frame is the hardest, so each switch has that."""
    return range(5) if switch == "ucontext" else [2]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("switch", SWITCHES)
def test_an_abort_in_a_fiber_is_no_smash(fibers, dump, switch, kind):
    for place in places_for(switch):
        report = trace("--check", dump(fibers(switch, kind, COMPILERS[0]), place, "abort"))
        thread = report["threads"][0]
        assert not faults_of(thread)
        assert report["signature"] == "SIGABRT in inner_a < outer_a < start_a"
        assert not thread["candidates"] or not thread["complete"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("switch", SWITCHES)
def test_an_overflow_in_a_fiber_is_still_found(fibers, dump, switch, kind):
    for place in places_for(switch):
        core = dump(fibers(switch, kind, COMPILERS[0]), place, "overflow")
        thread = trace("--check", core)["threads"][0]
        assert thread["check"]["verdict"] == "damaged"
        assert thread["check"]["suspect"]["variable"] == "line"
        assert is_true(physical_frames(thread)), physical_frames(thread)

"""Stacks that are odd but undamaged: the true chain, and no false alarm."""

import pytest

from support.crashes import HARDWARE, SOFTWARE, Crash, with_essentials
from support.tools import ARCH, compile_program
from support.traces import assert_chain, functions, own_frames, text, trace

EVERY = HARDWARE + SOFTWARE
CALLBACK = "crash_here callback"

INTACT = {
    "variable_frames": f"{CALLBACK} realigned many_arguments variable_frames",
    "decoys": f"{CALLBACK} decoys",
    "null_call": "null_call",
    "in_vdso": "in_vdso",
    "nested_signals": f"on_divide divide_by_zero on_fault {CALLBACK} nested_signals",
    "signal_at_null": "on_divide null_call signal_at_null",
    "mutual_recursion": f"crash_here ping@ping_last {'pong ping ' * 500} mutual_recursion",
    "no_rules": f"{CALLBACK} without_rules? no_rules",
    "empty_call": f"{CALLBACK} after_empty_call? by_empty_call? empty_call",
    "through_qsort": "crash_here compare_and_crash through_qsort",
}

# A software stack has no entry for such a frame and may be unable to unwind it.
MISLEADING = {
    "generated_code": f"{CALLBACK} generated_code",
    "wrong_rules": f"{CALLBACK} with_wrong_rules? wrong_rules",
    "borrowed_rbp": f"{CALLBACK} borrowing_rbp? borrowed_rbp",
    "switched_stack": f"{CALLBACK} on_stack? switched_stack",
    "wild_stack_pointer": "with_wild_stack_pointer? wild_stack_pointer",
}
OFF_ITS_STACK = ("switched_stack", "wild_stack_pointer")
# With a link register, only its code tells where a function keeps its return address.
SLOT_UNKNOWN = ("generated_code",) if ARCH == "aarch64" else ()


def first_thread(crash):
    thread = trace("--check", crash.core)["threads"][0]
    assert thread["complete"] != any(frame["gap_before"] for frame in thread["frames"])
    assert thread["check"]["damage"] == []
    assert thread["check"]["suspect"] is None
    return thread


@pytest.mark.parametrize("build", with_essentials(EVERY))
@pytest.mark.parametrize("scenario", INTACT)
def test_intact(crashes, scenario, build):
    thread = first_thread(crashes(scenario, build))
    assert_chain(thread["frames"], f"{INTACT[scenario]} main")
    assert (thread["check"]["verdict"], thread["check"]["reason"]) == ("intact", None)
    assert not any(frame["gap_before"] for frame in thread["frames"])


@pytest.mark.parametrize("build", HARDWARE)
@pytest.mark.parametrize("scenario", MISLEADING)
def test_misleading_frames(crashes, scenario, build):
    thread = first_thread(crashes(scenario, build))
    assert_chain(thread["frames"], f"{MISLEADING[scenario]} main")
    unplaced = scenario in OFF_ITS_STACK or scenario in SLOT_UNKNOWN
    assert thread["check"]["verdict"] == ("unknown" if unplaced else "intact")
    assert bool(thread["check"]["reason"]) == unplaced


@pytest.mark.parametrize("build", SOFTWARE)
@pytest.mark.parametrize("scenario", MISLEADING)
def test_a_software_stack_fills_a_hole_or_shows_a_gap(crashes, scenario, build):
    frames = first_thread(crashes(scenario, build))["frames"]
    chain = MISLEADING[scenario]
    if scenario in OFF_ITS_STACK:
        # The scenario's own PC is only on the stack that was left, where no scan looks.
        chain, after_gap = chain.removesuffix(scenario), [("main", "shadow")]
    elif scenario == "borrowed_rbp":
        after_gap = []  # its rules place the frame rightly, so unwinding gets through
    else:
        after_gap = [(scenario, "scan")]
    assert_chain(frames, f"{chain} main")
    gaps = [(frame["function"], frame["source"]) for frame in frames if frame["gap_before"]]
    assert gaps == after_gap


@pytest.mark.parametrize("build", EVERY)
def test_exhaustion(crashes, build):
    thread = first_thread(crashes("exhaustion", build))
    *inner, caller, main = functions(own_frames(thread["frames"]))
    assert (set(inner), caller, main) == ({"bottomless"}, "exhaustion", "main")
    assert len(inner) > 1000
    assert thread["check"]["verdict"] == "intact"


@pytest.mark.parametrize("build", EVERY)
def test_each_frame_says_where_it_came_from(crashes, build):
    frames = own_frames(first_thread(crashes("nested_signals", build))["frames"])
    interrupted = [frame for frame in frames if frame["source"] == "signal-context"]
    assert functions(interrupted) == ["divide_by_zero", "crash_here"]
    frames = first_thread(crashes("through_qsort", build))["frames"]
    sources = {frame["function"]: frame["source"] for frame in frames}
    assert sources["crash_here"] == "registers"
    assert sources["main"] == "shadow"
    # On a software stack its callee, a leaf with no frame, has no entry.
    leaf_has_entry = build in HARDWARE or (ARCH, build) == ("aarch64", "soft-O0")
    assert sources["compare_and_crash"] == ("shadow" if leaf_has_entry else "unwind")
    assert sources["through_qsort"] == ("unwind" if build in SOFTWARE else "shadow")


def test_names_in_the_vdso(crashes):
    top = first_thread(crashes("in_vdso"))["frames"][0]
    assert top["module"] == "[vdso]"
    assert "clock_getres" in top["function"]


@pytest.mark.parametrize("build", HARDWARE)
@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ("return_after_jump", "jump"),
        pytest.param("context_switch", "stack-switch", marks=pytest.mark.only("x86_64")),
    ],
)
def test_a_fault_after_a_jump_is_not_called_an_overflow(crashes, scenario, cause, build):
    crash = crashes(scenario, build)
    thread = first_thread(crash)
    assert thread["refused_return"]["cause"] == cause
    assert "This is no overflow" in text(crash.core)


@pytest.mark.only("aarch64", "swapcontext ends in a jump there")
@pytest.mark.parametrize("build", HARDWARE)
def test_a_context_that_was_entered_with_no_fault(crashes, build):
    thread = first_thread(crashes("context_switch", build))
    assert thread["check"]["verdict"] == "unknown"


@pytest.mark.parametrize("build", EVERY)
@pytest.mark.parametrize(
    ("scenario", "chain"),
    [
        ("libc_after_jump", "libc_after_jump main"),
        ("after_pthread_exit", "crash_here destructor"),
        ("call_after_jump", "crash_here go_deeper land_and_call call_after_jump main"),
        ("two_jumps", "crash_here go_deeper land_and_call land_again two_jumps main"),
    ],
)
def test_ended_calls_are_not_frames(crashes, scenario, chain, build):
    thread = first_thread(crashes(scenario, build))
    assert_chain(thread["frames"], chain)
    assert thread["complete"]
    # With -fcf-protection, GCC's own jump pops the shadow stack.
    popped = (ARCH, build) == ("x86_64", "gcc-hardened") and scenario in (
        "call_after_jump",
        "two_jumps",
    )
    assert bool(thread["candidates"]) == (build in HARDWARE and not popped)
    assert all(candidate["abandoned"] for candidate in thread["candidates"])


def test_a_jump_to_the_function_that_enabled(machine, tmp_path):
    compile_program("bt/lands_in_main.c", tmp_path / "lands", "-O2", "-U_FORTIFY_SOURCE")
    machine.run("ulimit -s 256; ./lands", cwd=tmp_path)
    thread = first_thread(Crash(tmp_path / "lands", tmp_path / "core"))
    assert functions(thread["frames"]) == ["crash_here", "main"]
    assert functions(thread["candidates"])[-2:] == ["ended", "main"]


@pytest.mark.parametrize("build", SOFTWARE)
def test_a_software_stack_in_a_context(crashes, build):
    assert_chain(first_thread(crashes("context_switch", build))["frames"], CALLBACK)


@pytest.mark.parametrize("build", ["soft-O2", "gcc-O2"])
def test_a_stripped_program(crashes, build, tmp_path):
    crash = crashes("handler_after_overflow", build)
    full = trace(crash.core)["threads"][0]
    bare = trace("-e", crash.stripped(tmp_path), crash.core, status=0)["threads"][0]
    assert {frame["pc"] for frame in bare["frames"]} == {frame["pc"] for frame in full["frames"]}
    assert bare["check"]["verdict"] == "damaged"

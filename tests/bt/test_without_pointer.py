"""With no shadow stack, and with one whose pointer was not saved."""

import pytest

from support.cores import Core
from support.crashes import HARDWARE, NEEDS_SLOT_ABOVE, has_slots_below_locals
from support.traces import all_frames, assert_chain, functions, own_frames, text, trace


def test_ordinary_unwinding(crashes):
    core = crashes("nested_signals", "plain").core
    (thread,) = trace("--check", core, status=1)["threads"]
    chain = "on_divide divide_by_zero on_fault crash_here callback nested_signals main"
    assert_chain(thread["frames"], chain)
    assert thread["shadow_stack"] is None
    assert "shadow" not in [frame["source"] for frame in thread["frames"]]
    assert thread["check"]["verdict"] == "unknown"
    shown = text(core, status=1)
    assert all(words in shown for words in ("ordinary unwinding", "shstk-run", "shstk-cc"))


def test_ordinary_unwinding_shows_a_gap_rather_than_guesses(crashes):
    """The generated code has no frame pointer and never returns, so nothing gives its size."""
    (thread,) = trace(crashes("generated_code", "plain").core, status=1)["threads"]
    assert_chain(thread["frames"], "crash_here callback main")
    assert thread["frames"][2]["module"] is None and thread["frames"][3]["gap_before"]
    assert thread["check"]["verdict"] == "unknown"


@NEEDS_SLOT_ABOVE
def test_frames_beyond_an_overflow_are_recovered(crashes):
    (thread,) = trace("--check", crashes("counter_overflow", "plain").core, status=3)["threads"]
    assert_chain(thread["frames"], "crash_here number_rows counter_overflow main")
    sources = [frame["source"] for frame in own_frames(thread["frames"])]
    assert sources == ["registers", "unwind", "deduced", "scan"]
    assert thread["check"]["suspect"]["variable"] == "rows"


@NEEDS_SLOT_ABOVE
def test_an_overwritten_signal_frame_is_a_gap(crashes):
    (thread,) = trace(crashes("overflow_in_handler", "plain").core, status=1)["threads"]
    inner, beyond = thread["frames"][:2], thread["frames"][2:]
    assert_chain(inner, "crash_here smashing_handler")
    assert beyond[0]["gap_before"] if beyond else thread["gap_after"]
    # Lazy binding has left the loader's return addresses in the dead part of the stack.
    assert [frame["function"] for frame in beyond if "ld-linux" in frame["module"]] == []


@pytest.mark.parametrize(
    ("scenario", "verdicts"),
    [
        ("mutual_recursion", ["intact"]),
        ("nested_signals", ["intact"]),
        pytest.param("other_thread", ["intact", "damaged"], marks=NEEDS_SLOT_ABOVE),
    ],
)
def test_a_gcore_whose_ordinary_stack_proves_the_depth(crashes, scenario, verdicts):
    saved = trace(crashes(scenario, suffix=".gcore").core, status=1)["threads"]
    dumped = trace(crashes(scenario).core)["threads"]
    assert [thread["check"]["verdict"] for thread in saved] == verdicts
    for ours, truth in zip(saved, dumped, strict=True):
        assert ours["shadow_stack"] == {"kind": "hardware", "pointer": None}
        assert ours["candidates"] == []
        # GDB stops at the first signal, and the kernel dumps at the last.
        chain = functions(own_frames(ours["frames"]))
        assert len(chain) > 1
        assert chain == functions(own_frames(truth["frames"]))[-len(chain) :]


def without_pointers(path, folder):
    core = Core.read(path)
    core.drop_shadow_pointers()
    return core.write(folder / "core")


def test_candidates_where_nothing_proves_it(crashes, tmp_path):
    core = without_pointers(crashes("zero_overflow").core, tmp_path)
    (thread,) = trace(core, status=1)["threads"]
    chain = ["clear_table", "reset_tables", "zero_overflow", "main"]
    top, *callers = chain[has_slots_below_locals("gcc") :]
    assert functions(thread["frames"]) == [top]
    assert functions(thread["candidates"])[-len(callers) :] == callers
    # The ordinary stack shows this much by itself, and the entries take nothing from that.
    assert [slot["frame"] for slot in thread["check"]["damage"]] == [0]
    assert "Candidates" in text(core, status=1)


@pytest.mark.parametrize("build", HARDWARE[:3] + HARDWARE[-1:])
def test_no_scenario_gives_a_wrong_frame(crashes, build, tmp_path):
    """The kernel's core, with its pointers, is the truth."""
    proved = 0
    for path in sorted(crashes("decoys", build).core.parent.glob("*.core")):
        truth, guess = trace(path), trace(without_pointers(path, tmp_path), status=1)
        for true, thread in zip(all_frames(truth), guess["threads"], strict=True):
            if "shadow" in [frame["source"] for frame in thread["frames"]]:
                live = [frame["pc"] for frame in true]
                assert [frame["pc"] for frame in thread["frames"]] == live, path
                proved += 1
            elif thread["candidates"]:
                shown = [frame["pc"] for frame in thread["frames"]]
                assert shown == [frame["pc"] for frame in true][: len(shown)], path
    assert proved >= 20


@pytest.mark.only("aarch64", "return addresses are signed")
def test_an_address_that_fails_authentication_is_no_frame(crashes, tmp_path):
    """This holds with no shadow stack at all, though the address follows a real call."""
    path = crashes("own_chain", "clang-signed").core
    truth = trace(path)["threads"][0]
    pointer = int(truth["shadow_stack"]["pointer"], 16)
    core = Core.read(path)
    core.drop_shadow_pointers()
    core.set_word(core.segment(pointer).end - 16, 0)  # the oldest entry, by which it is found
    thread = trace(core.write(tmp_path / "core"), status=1)["threads"][0]
    assert thread["shadow_stack"] is None
    true = [frame["pc"] for frame in truth["frames"]]
    assert [frame["pc"] for frame in thread["frames"]][: len(true)] == true
    assert thread["check"]["verdict"] == "damaged"

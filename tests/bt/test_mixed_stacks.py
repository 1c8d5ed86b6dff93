"""A software stack in a program that is only partly instrumented."""

import re

import pytest

from support.crashes import NEEDS_SLOT_ABOVE
from support.debugger import debug
from support.mixed import BUILDS, Mixed
from support.tools import ARCH
from support.traces import functions, text, trace


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return Mixed(tmp_path_factory)


def chain(thread):
    """The program's own functions, with ... for a gap."""
    words = []
    for frame in thread["frames"]:
        words += ["..."] * frame["gap_before"]
        words += [frame["function"]] * ("mixed_" in (frame["file"] or ""))
    return " ".join(words)


def first_thread(crash):
    return trace("--check", crash.core)["threads"][0]


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("leave", ["throw", "jump"])
@pytest.mark.parametrize("route", ["filled", "untouched", "variable"])
def test_stale_entries_in_the_middle(mixed, build, leave, route):
    thread = first_thread(mixed(build, leave, route, "crash"))
    assert chain(thread) == f"crash relay with_{route}_frame serve relay main"
    assert (thread["check"]["verdict"], thread["complete"]) == ("intact", True)


@pytest.mark.parametrize("build", BUILDS)
def test_stale_entries_in_a_gap_are_not_frames(mixed, build):
    thread = first_thread(mixed(build, "throw", "generated", "crash"))
    outer = "relay " if ARCH == "x86_64" else "(relay )?"  # Its callee's slot is unknown there.
    assert re.fullmatch(
        rf"crash relay \.\.\. (by_generated_code )?(serve )?{outer}main", chain(thread)
    )
    assert thread["check"]["verdict"] == "unknown"


@NEEDS_SLOT_ABOVE
@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize(
    ("leave", "route", "outer"),
    [
        ("stay", "worker", "poll_once run_loop worker serve relay main"),
        ("stay", "thread", "poll_once run_loop worker"),
        ("stay", "loop", "poll_once run_loop serve relay main"),
        ("throw", "loop", "poll_once run_loop serve relay main"),
        ("stay", "pointer", "... run_loop_by_pointer serve relay main"),
    ],
)
def test_a_smash_under_an_event_loop(mixed, build, leave, route, outer):
    thread = first_thread(mixed(build, leave, route, "overflow"))
    # The return address into poll_once is lost.
    assert chain(thread) == f"overflow dispatch {outer}"
    beyond = thread["frames"][functions(thread["frames"]).index("dispatch") + 1]
    assert beyond["source"] == ("scan" if route == "pointer" else "deduced")
    damaged = [slot["frame"] for slot in thread["check"]["damage"] if "return" in slot["kind"]]
    assert damaged == [0, 1]
    assert thread["check"]["suspect"]["variable"] == "line"


def test_the_verdict_counts_what_was_checked(mixed):
    crash = mixed(BUILDS[0], "throw", "filled", "crash")
    thread = first_thread(crash)
    total = sum(not frame["inlined"] for frame in thread["frames"]) - 1
    checked = 2  # Of the library's three functions, the leaf has no entry.
    assert (thread["check"]["checked"], thread["check"]["total"]) == (checked, total)
    assert f"Stack intact: {checked} of {total} return addresses match; the rest" in text(
        crash.core
    )


@NEEDS_SLOT_ABOVE
@pytest.mark.parametrize("build", BUILDS)
def test_gdb_stops_at_the_gap(mixed, build):
    crash = mixed(build, "stay", "pointer", "overflow")
    _, notices, shown = debug("gdb", ["set shstk-unwind on", "bt"], crash.program, crash.core)
    rows = re.findall(r"^#(\d+) +(?:0x\w+ in )?(\S+) \(", shown, re.M)
    assert [name for _, name in rows[1:]] == ["overflow", "dispatch"]  # after the exit hook
    assert f"#{rows[1][0]} (overflow)" in notices
    assert f"ends at frame #{rows[2][0]} (dispatch)" in notices


@NEEDS_SLOT_ABOVE
def test_a_repair_that_stops_at_the_gap_says_so(mixed, tmp_path):
    crash = mixed(BUILDS[0], "stay", "pointer", "overflow")
    report = trace("--repair", tmp_path / "copy", crash.core, status=1)
    assert "cannot be repaired beyond frame #1 (dispatch)" in report["warnings"][-1]
    assert (tmp_path / "copy").exists()

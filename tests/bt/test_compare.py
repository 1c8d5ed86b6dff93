"""--compare: where the frame-pointer and unwind-rule walks depart from the truth, and why."""

import pytest

from support.cores import MACHINE
from support.tools import ARCH
from support.traces import functions, text, trace


def departure(crash, walk):
    (thread,) = trace("--compare", crash.core)["threads"]
    found = thread["compare"][walk]["departure"]
    if found is None:
        physical = [frame["pc"] for frame in thread["frames"] if not frame["inlined"]]
        assert [site["pc"] for site in thread["compare"][walk]["frames"]] == physical
        return None
    culprit = thread["frames"][found["culprit"]]
    assert (culprit["function"], culprit["module"]) == (found["function"], found["module"])
    assert found["culprit"] < found["frame"]
    return found["reason"], found["function"]


@pytest.mark.parametrize(
    ("scenario", "build", "frame_pointers", "unwind_rules"),
    [
        ("mutual_recursion", "gcc-O0", None, None),
        ("decoys", "clang-O0", None, None),
        ("decoys", "gcc-O2", ("leaf", "crash_here"), None),
        (
            "no_rules",
            "gcc-O0",
            ("no-frame-pointer", "without_rules"),
            ("no-unwind-rules", "without_rules"),
        ),
        (
            "wrong_rules",
            "gcc-O0",
            ("no-frame-pointer", "with_wrong_rules"),
            ("wrong-unwind-rules", "with_wrong_rules"),
        ),
        (
            "borrowed_rbp",
            "gcc-O0",
            (f"{MACHINE.fp}-as-register", "borrowing_rbp"),
            # On AArch64 the caller's rules count from the stack pointer.
            ("wrong-unwind-rules", "borrowing_rbp") if ARCH == "x86_64" else None,
        ),
        ("valid_address", "gcc-O0", ("overwritten", "swap_caller"), ("overwritten", "swap_caller")),
        (
            "saved_rbp",
            "clang-O0",
            ("overwritten", "spoil_saved_rbp"),
            ("overwritten", "spoil_saved_rbp"),
        ),
        (
            "valid_address",
            "soft-O0",
            ("overwritten", "swap_caller"),
            ("overwritten", "swap_caller"),
        ),
    ],
)
def test_departures(crashes, scenario, build, frame_pointers, unwind_rules):
    crash = crashes(scenario, build)
    assert departure(crash, "frame_pointers") == frame_pointers
    assert departure(crash, "unwind_rules") == unwind_rules


def test_the_walks_show_what_they_would_have_said(crashes):
    (thread,) = trace("--compare", crashes("valid_address", "gcc-O0").core)["threads"]
    assert functions(thread["frames"])[2] == "valid_address"
    assert functions(thread["compare"]["unwind_rules"]["frames"])[2] == "rehearse"


def test_the_text_marks_the_frame_and_names_the_module(crashes):
    crash = crashes("no_rules", "gcc-O0")
    lines = text("--compare", crash.core).splitlines()
    assert ["#3", "no_rules", "!", "main", "!", "-"] in [line.split() for line in lines]
    at = lines.index("The frame-pointer walk departs at #3: without_rules keeps no frame pointer.")
    assert lines[at + 1] == f"  It is in {crash.program}. Rebuild it with -fno-omit-frame-pointer."


def test_nothing_to_compare_without_a_shadow_stack(crashes):
    core = crashes("decoys", "plain").core
    assert trace("--compare", core)["threads"][0]["compare"] is None
    assert "Nothing to compare" in text("--compare", core, status=1)

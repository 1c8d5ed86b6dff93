"""The chains that tests/programs/jit/chain.c builds, and what a trace of one may show."""

import functools

import pytest

from support.runtime import compile_soft
from support.tools import compile_program

CODE, ROOM = 0x10000000, 256
OUTER = ["enter", "main"]
KEEP_RECORDS = ["record", "record_blind"]
FUNCTIONS = {"last", "compiled", "handler", "raises", "stale", "returns", *OUTER}
FLAGS = {
    "plain": [],
    "soft": [],
    "frames": ["-fno-omit-frame-pointer"],
    "soft-frames": ["-fno-omit-frame-pointer"],
    "hardware": ["-DHARDWARE"],
}


@pytest.fixture(scope="session")
def built_chain(tmp_path_factory):
    """Gives the program, built in the way that a key of FLAGS names."""

    @functools.cache
    def build_once(build):
        flags = ["-O2", "-fno-stack-protector", "-fno-optimize-sibling-calls", *FLAGS[build]]
        compile_one = compile_soft if "soft" in build else compile_program
        return compile_one("jit/chain.c", tmp_path_factory.mktemp(build) / "chain", *flags)

    return build_once


def _label(frame):
    link = (int(frame["pc"], 16) - CODE) // ROOM
    return link if 0 <= link < 16 else frame["function"] if frame["function"] in FUNCTIONS else None


def labels(thread):
    """The program's own frames: a link's number for generated code, and "..." for a gap."""
    shown = []
    for frame in thread["frames"]:
        shown += ["..."] * frame["gap_before"] + [_label(frame)] * (_label(frame) is not None)
    return shown


def sources(thread):
    return {_label(frame): frame["source"] for frame in thread["frames"]}


def expected(links):
    names = {"compiled": ["compiled"], "signal": ["raises", "handler"]}
    inward = [label for i, link in enumerate(links) for label in names.get(link, [i])]
    return ["last"] * (not links[-1].startswith("leaf")) + inward[::-1] + OUTER


def _fits(shown, truth):
    if not shown or not truth:
        return not shown and not truth
    if shown[0] == "...":
        return any(_fits(shown[1:], truth[skipped:]) for skipped in range(len(truth)))
    return shown[0] == truth[0] and _fits(shown[1:], truth[1:])


def assert_true_to(thread, links):
    """No frame is false, none is missing but at a gap, and the stack is not called damaged."""
    assert _fits(labels(thread), expected(links)), (links, labels(thread))
    assert thread["check"]["verdict"] != "damaged", links

"""Stacks with generated code. tests/programs/jit/chain.c builds the chain that it is told to."""

import itertools
import random
import shutil
import subprocess

import pytest

from support.debugger import bt_names, debug
from support.jit import (
    KEEP_RECORDS,
    OUTER,
    assert_true_to,
    expected,
    labels,
    sources,
)
from support.processes import running
from support.tools import need
from support.traces import text, trace

KINDS = ["record", "bare", "reuse", "inside", "loop", "jump"]
BLIND = [f"{kind}_blind" for kind in KINDS]
BUILDS = ["plain", "frames", "soft", "soft-frames"]


@pytest.fixture
def crash(built_chain, dump, tmp_path):
    def thread_of(build, links, *options):
        shutil.copy(built_chain(build), tmp_path / "chain")
        return trace(dump(tmp_path / "chain", *options, *links))["threads"][0]

    return thread_of


@pytest.mark.essential
@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("kind", KEEP_RECORDS)
def test_frame_records_give_the_whole_chain(crash, tmp_path, build, kind):
    links = [kind, kind, "compiled", kind]
    thread = crash(build, links)
    assert labels(thread) == expected(links)
    assert sources(thread)["compiled"] == sources(thread)["enter"] == "frame-pointer"
    assert thread["check"]["verdict"] == ("intact" if "soft" in build else "unknown")
    assert "(by frame pointer)" in text(tmp_path / "core", status=None)


@pytest.mark.parametrize("build", BUILDS)
def test_epilogues_give_the_whole_chain_with_no_frame_pointer(crash, build):
    links = ["bare", "reuse", "compiled", "inside", "loop", "record", "leaf"]
    thread = crash(build, links, "-s")
    assert labels(thread) == expected(links)
    assert sources(thread)["enter"] == "code"


@pytest.mark.essential
@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("kind", ["bare_blind", "reuse_blind", "inside_blind", "loop_blind"])
def test_survivors_lie_beyond_a_gap(crash, build, kind):
    thread = crash(build, [kind])
    assert labels(thread) == ["last", 0, "...", *OUTER]
    assert sources(thread)["enter"] == "scan"
    assert thread["check"]["verdict"] == "unknown"


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("kind", ["bare_blind", "reuse_blind", "inside_blind"])
def test_a_stale_chain_in_a_generated_frame_is_not_shown(crash, build, kind):
    thread = crash(build, [kind], "-s")
    assert_true_to(thread, [kind])
    assert labels(thread)[-2:] == OUTER


def test_a_callers_record_is_taken_after_a_gap(crash):
    assert labels(crash("plain", ["record", "bare_blind"])) == ["last", 1, "...", *OUTER]


@pytest.mark.parametrize("build", BUILDS)
def test_a_function_that_was_jumped_to(crash, build):
    thread = crash(build, ["record", "jump"])
    assert_true_to(thread, ["record", "jump"])
    assert labels(thread)[-3:] == [0, *OUTER]


def test_a_signal_frame_beyond(crash):
    links = ["record", "signal", "record"]
    assert labels(crash("plain", links)) == expected(links)


@pytest.mark.native
def test_a_core_from_a_pipe_or_from_gcore(crash, tmp_path):
    links = ["record_blind", "reuse"]
    crash("plain", links)
    with subprocess.Popen(["cat", tmp_path / "core"], stdout=subprocess.PIPE) as sender:
        assert labels(trace("-", stdin=sender.stdout)["threads"][0]) == expected(links)
    debug(need("gdb"), [f"run {' '.join(links)}", f"gcore {tmp_path}/saved"], tmp_path / "chain")
    assert labels(trace(tmp_path / "saved")["threads"][0]) == expected(links)


def test_code_in_a_memfd(crash):
    assert labels(crash("plain", ["record"] * 2, "-m")) == expected(["record"] * 2)


@pytest.mark.only("x86_64", reason="GCC keeps the slot below the buffer on Arm")
@pytest.mark.parametrize("build", ["plain", "soft"])
def test_an_overflow_below_generated_code_is_still_damage(crash, build):
    thread = crash(build, ["record"], "-o")
    assert thread["check"]["verdict"] == "damaged"
    assert labels(thread)[-1] == "main"


@pytest.mark.parametrize("seed", range(12))
def test_random_chains_show_no_false_frame_and_no_less_with_a_shadow_stack(crash, seed):
    chance = random.Random(seed)
    links = chance.choices([*KINDS, *BLIND, *["compiled"] * 3, "signal"], k=chance.randint(1, 5))
    links = [link for i, link in enumerate(links) if link != "signal" or link not in links[:i]]
    links += chance.choice([[], [], ["leaf"], ["leaf_blind"]])
    options = ["-s"] * (seed % 2)
    threads = {build: crash(build, links, *options) for build in BUILDS}
    for thread in threads.values():
        assert_true_to(thread, links)
        assert labels(thread)[-1] == "main", links
    for plain, soft in [("plain", "soft"), ("frames", "soft-frames")]:
        assert set(labels(threads[plain])) - {"..."} <= set(labels(threads[soft])), links


def test_a_hardware_stack_has_every_frame(built_chain, machine, tmp_path):
    shutil.copy(built_chain("hardware"), tmp_path / "chain")
    kinds = [kind for kind in KINDS + BLIND if not kind.startswith("jump")]
    script = f"for kind in {' '.join(kinds)}; do ./chain -s $kind $kind; mv core $kind; done"
    machine.run(f"ulimit -s 256; {script}", cwd=tmp_path)
    for kind in kinds:
        thread = trace(tmp_path / kind)["threads"][0]
        assert labels(thread) == expected([kind] * 2), kind
        assert thread["check"]["verdict"] != "damaged", kind
        assert thread["check"]["verdict"] == "intact" or kind in BLIND, kind
        shown = debug(need("gdb"), ["bt"], tmp_path / "chain", tmp_path / kind)[1]
        names = [name for name, _ in itertools.groupby(bt_names(shown))]
        assert names == ["last", "??", *OUTER] and len(bt_names(shown)) <= 5, kind


@pytest.mark.native
@pytest.mark.parametrize("build", ["plain", "soft"])
def test_a_live_process(built_chain, build):
    links = ["record", "compiled", "reuse"]
    with running(built_chain(build), "-w", *links) as child:
        assert labels(trace("-p", str(child.pid))["threads"][0]) == expected(links)


@pytest.mark.parametrize(
    ("links", "generated_frames", "has_gap"),
    [(["record", "reuse"], 2, False), (["reuse_blind", "reuse_blind"], 1, True)],
)
@pytest.mark.parametrize("is_live", [False, pytest.param(True, marks=pytest.mark.native)])
def test_gdbs_own_backtrace(crash, tmp_path, links, generated_frames, has_gap, is_live):
    crash("plain", links)
    if is_live:
        output = debug(need("gdb"), [f"run {' '.join(links)}", "bt"], tmp_path / "chain")
    else:
        output = debug(need("gdb"), ["bt"], tmp_path / "chain", tmp_path / "core")
    assert bt_names(output[-1]) == ["last", *["??"] * generated_frames, *OUTER]
    assert ("frames may be missing" in "".join(output)) == has_gap

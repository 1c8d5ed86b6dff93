"""Groups of cores and profiles, through Python and through their headers."""

import ctypes
import dataclasses
import json
import os
import shutil

import pytest

import shstk
import shstk.summaries
from shstk import _binding as c
from shstk._library import c_strings, library, sized
from support.bugs import build_bugs, crash
from support.processes import running
from support.runtime import compile_soft
from support.tools import run
from support.traces import SHSTK_BT

pytestmark = pytest.mark.native


@pytest.fixture
def cores(dump, tmp_path):
    """Two smashes, one other crash, and a file that is no core."""
    program, folder = build_bugs("soft-O2", tmp_path / "bugs"), tmp_path / "cores"
    folder.mkdir()
    crash(dump, program, "null").rename(folder / "a")
    shutil.copy(crash(dump, program, "name", 96).rename(folder / "b"), folder / "c")
    (folder / "notes").write_text("no core")
    return folder


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    flags = "-O2", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer"
    return compile_soft("sampling/busy.c", tmp_path_factory.mktemp("busy") / "busy", *flags)


def test_python_groups_as_shstk_bt_does(cores):
    shown = json.loads(run(SHSTK_BT, "--group", "--json", "-n2", cores, status=1).stdout)
    found = shstk.group_cores([cores], limit=2, jobs=2)
    assert [field.name for field in dataclasses.fields(found)] == [*shown, "uncrashed"]
    assert [group.count for group in found.groups] == [2, 1]
    for group, expected in zip(found.groups, shown["groups"], strict=True):
        report = shstk.results.parse(json.dumps(expected["report"]))
        expected |= {"report": report, "cores": tuple(expected["cores"])}
        assert group == shstk.summaries.Group(**expected)
    assert [dataclasses.asdict(each) for each in found.failures] == shown["failures"] != []
    with pytest.raises(TypeError, match="list of paths"):
        shstk.group_cores(str(cores))


def test_groups_through_the_header(cores):
    engine, told = library(), []
    on_core = c.GroupOptionsOnCore(lambda _context, *arguments: told.append(arguments))
    options = sized(c.GroupOptions, on_core=on_core)
    groups = engine.shstk_groups_open(c_strings([cores], ""), 1, options, None)
    assert [each[2:] for each in told] == [(1, 4), (2, 4), (3, 4), (4, 4)]
    group, error = sized(c.Group), ctypes.c_char_p()
    assert engine.shstk_groups_group(groups, 0, group)
    assert group.cores[: group.count] == [bytes(cores / "b"), bytes(cores / "c")]
    assert (group.example, group.damaged) == (bytes(cores / "b"), True)
    assert b"Signature: " + group.signature in group.report
    assert engine.shstk_groups_group(groups, 1, group) and not group.damaged
    assert not engine.shstk_groups_group(groups, 2, group)
    assert engine.shstk_groups_failure(groups, 0, error) == bytes(cores / "notes")
    assert [each[:2] for each in told if each[1]] == [(bytes(cores / "notes"), error.value)]
    assert engine.shstk_groups_failure(groups, 1, error) is None
    engine.shstk_groups_close(groups)

    problem = c.Error()
    options.report = ctypes.pointer(c.ReportOptions(json=True))
    assert not engine.shstk_groups_open(None, 0, options, problem)
    assert problem.code == c.ERROR_USAGE


def test_python_profiles_and_audits(busy):
    with running(busy, "work") as process, shstk.Reader() as reader:
        profile = reader.profile(
            process.pid, 100, rate=1000, compare=True, goes_on=lambda samples: samples < 200
        )
        shown = run(SHSTK_BT, "--json", "--sample=0.01", f"-p{process.pid}", status=None).stdout
    assert list(dataclasses.asdict(profile)) == [*json.loads(shown), "text", "folded"]
    assert (profile.pid, profile.interrupted, profile.partial) == (process.pid, True, 0)
    assert sum(stack.samples for stack in profile.stacks) == profile.compare.judged >= 200
    hottest = profile.stacks[0]
    assert hottest.functions[:3] == ("spin", "careful", "work")
    assert profile.folded.startswith(f"{';'.join(hottest.functions[::-1])} {hottest.samples}\n")
    worst = profile.compare.frame_pointers.functions[0]
    assert (worst.function, profile.compare.unwind_rules.wrong) == ("careless", 0)
    assert worst.remedy in profile.text


def test_a_profile_through_the_header_outlives_its_reader(busy):
    engine, profile = library(), ctypes.c_void_p()
    goes_on = c.ProfileOptionsGoesOn(lambda _context, _time, samples: samples < 200)
    options = sized(c.ProfileOptions, rate=1000, compare=True, goes_on=goes_on)
    reader = engine.shstk_reader_open(None, None)
    with running(busy, "work") as process:
        assert engine.shstk_profile_process(reader, process.pid, options, profile, None)
    engine.shstk_reader_close(reader)
    totals, stack, culprit = sized(c.ProfileTotals), sized(c.Stack), sized(c.Culprit)
    engine.shstk_profile_count(profile, totals)
    assert 0 == totals.wrong[1] < totals.wrong[0] < totals.judged == totals.samples
    assert engine.shstk_profile_stack(profile, 0, stack)
    assert stack.functions[: stack.depth][:3] == [b"spin", b"careful", b"work"]
    assert engine.shstk_profile_culprit(profile, c.WALK_FRAME_POINTERS, False, 0, culprit)
    assert culprit.function == b"careless"
    assert engine.shstk_profile_culprit(profile, c.WALK_FRAME_POINTERS, True, 0, culprit)
    assert (culprit.function, culprit.module) == (None, bytes(busy))
    assert not engine.shstk_profile_culprit(profile, 2, False, 0, culprit)
    engine.shstk_profile_close(profile)


def test_a_profile_that_fails(busy):
    with shstk.Reader() as reader, running(busy, "work") as process:
        with pytest.raises(shstk.AbsentError, match="no thread"):
            reader.profile(process.pid, 1, thread=os.getpid())
        with pytest.raises(ValueError, match="stacks"):
            reader.profile(process.pid, 1, stacks="false")
        with pytest.raises(ZeroDivisionError):
            reader.profile(process.pid, 100, goes_on=lambda _samples: 1 / 0)

"""Bugs planted in Lua and bzip2: no wrong frame or verdict, and the buffer is always a suspect."""

import functools
import re

import pytest

from support import planted
from support.planted_truth import assert_true_frames, read_truth
from support.tools import need, run
from support.traces import trace

pytestmark = pytest.mark.only("x86_64", "the bugs are planted for its frames")

BUILDS = [
    *((program, flags, "software") for program in planted.BUGS for flags in ("plain", "hardened")),
    ("lua", "plain", "hardware"),
    ("bzip2", "hardened", "hardware"),
]
# In some builds these overflows run through a neighbour that fits the damage as well, and which
# comes first. The buffer of every other bug is the first suspect.
MAY_COME_SECOND = {"message", "tested_block", "group_costs", "bucket_counts", "running_order"}
CASES = [
    pytest.param(
        *build,
        bug,
        id="-".join([*build, bug.name]),
        marks=[pytest.mark.hardware] * ("hardware" in build)
        + [pytest.mark.slow] * (build[:2] == ("lua", "hardened")),
    )
    for build in BUILDS
    for bug in planted.BUGS[build[0]]
]


@pytest.fixture(scope="module")
def crashed(request, tmp_path_factory):
    """Gives the folder in which a build has run into each of its bugs."""

    @functools.cache
    def folder_of(program, flags, kind):
        top = tmp_path_factory.mktemp(f"{program}-{flags}-{kind}")
        software = kind == "software"
        folder = planted.build(program, top, hardened=flags == "hardened", software=software)
        if software:
            planted.crash_here(program, folder)
        else:
            planted.crash_on(request.getfixturevalue("machine"), program, folder)
        return folder

    return folder_of


def assert_true_names(thread, program):
    own = [frame for frame in thread["frames"] if frame["module"] == str(program)]
    holders = [frame for frame in own if not frame["inlined"]]
    addresses = [hex(int(f["offset"], 16) - (f["source"] != "registers")) for f in holders]
    shown = run(need("addr2line"), "-afi", "-e", program, *addresses).stdout
    names = [calls.splitlines()[-2] for calls in re.split(r"^0x\w+\n", shown, flags=re.M)[1:]]
    assert [frame["function"] for frame in holders] == [name.partition(".")[0] for name in names]
    assert names[-1] == "_start" or "main" in names


@pytest.mark.parametrize(("name", "flags", "kind", "bug"), CASES)
def test_a_planted_bug(crashed, name, flags, kind, bug):
    program = crashed(name, flags, kind) / name
    truth = read_truth(program, bug)
    thread = trace("--check", program.with_name(f"{bug.name}.core"))["threads"][0]
    check = thread["check"]
    suspects = [each["variable"] for each in [check["suspect"], *check["other_suspects"]] if each]
    print(check["verdict"], len(truth.overwritten), bug.variable, suspects)
    has_gap = thread["gap_after"] or any(frame["gap_before"] for frame in thread["frames"])
    assert (thread["shadow_stack"]["kind"], thread["complete"]) == (kind, not has_gap)
    assert_true_frames(thread, truth)
    assert_true_names(thread, program)

    errors = program.with_name(f"{bug.name}.errors").read_text(errors="replace")
    if "buffer overflow detected" in errors:  # _FORTIFY_SOURCE stopped it before any write
        assert (check["verdict"], suspects, truth.overwritten) == ("intact", [bug.variable], set())
        return
    assert truth.overwritten
    assert check["verdict"] == "damaged"
    slots = {int(each["slot"], 16) for each in check["damage"] if each["kind"] == "return-address"}
    assert min(truth.overwritten) in slots
    assert slots == truth.overwritten if kind == "hardware" else slots <= truth.overwritten
    assert bug.variable in suspects[: 2 if bug.name in MAY_COME_SECOND else 1]

"""Bugs planted in Lua and bzip2: no wrong frame, verdict or lone suspect.

None of the truth comes from shstk. libgcc walks the stack just before the overflow, and eu-stack
gives the calls that were made after it, whose slots are intact. addr2line names them all.
"""

import functools
import re
from dataclasses import dataclass

import pytest

from support import planted
from support.cores import Core
from support.tools import need, run
from support.traces import trace

pytestmark = pytest.mark.only("x86_64", "the bugs are planted for its frames")

BUILDS = [
    *((program, flags, "software") for program in planted.BUGS for flags in ("plain", "hardened")),
    ("lua", "plain", "hardware"),
    ("bzip2", "hardened", "hardware"),
]
CASES = [
    pytest.param(
        *build,
        bug,
        id="-".join([*build, bug.name]),
        marks=[pytest.mark.hardware] * ("hardware" in build)
        + [pytest.mark.slow] * ("hardware" in build or build[:2] == ("lua", "hardened")),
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


@dataclass
class Truth:
    chain: list  # of addresses, from the crash out
    owner: int  # the index there of the frame that holds the buffer
    overwritten: set  # the return slots that have changed
    bias: int


def read_symbols(program):
    rows = re.findall(r"^(\w+) (\w+) [tT] (\S+)$", run(need("nm"), "-S", program).stdout, re.M)
    return {name: range(int(at, 16), int(at, 16) + int(size, 16)) for at, size, name in rows}


def read_truth(program, bug):
    core_path = program.with_name(f"{bug.name}.core")
    lines = program.with_name(f"{bug.name}.truth").read_text().splitlines()
    (buffer, main), *walk = ([int(word, 16) for word in line.split()] for line in lines)
    symbols = read_symbols(program)
    bias = main - symbols["main"].start

    def function_at(pc):
        names = (name for name, code in symbols.items() if pc - 1 - bias in code)
        return next(names, "").removesuffix(".cold")

    outer = [(pc, slot) for pc, slot in walk if slot > buffer]
    owner = function_at(walk[-len(outer) - 1][0])
    shown = run(need("eu-stack"), "-q", "-e", program, "--core", core_path, status=None).stdout
    inner = [int(pc, 16) for pc in re.findall(r"^#\d+ +(0x\w+)", shown, re.M)]
    if function_at(inner[0]) == "shstk_inline_exit":
        del inner[0]
    inner = inner[: [function_at(pc) for pc in inner].index(owner) + 1]
    core = Core.read(core_path)
    overwritten = {slot for pc, slot in outer if core.word(slot) != pc}
    return Truth(inner + [pc for pc, _ in outer], len(inner) - 1, overwritten, bias)


def assert_true_frames(thread, truth):
    """Frames may be missing only where a gap is shown, and then none of the program's own."""
    rest = list(truth.chain)
    for frame in (frame for frame in thread["frames"] if not frame["inlined"]):
        pc = int(frame["pc"], 16)
        assert pc in rest, frame
        gap = any(each["gap_before"] for each in thread["frames"] if each["pc"] == frame["pc"])
        assert gap or rest[0] == pc, frame
        del rest[: rest.index(pc) + 1]
    assert thread["gap_after"] or not rest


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
    assert (thread["shadow_stack"]["kind"], thread["complete"]) == (kind, True)
    assert_true_frames(thread, truth)
    assert_true_names(thread, program)

    errors = program.with_name(f"{bug.name}.errors").read_text(errors="replace")
    if "buffer overflow detected" in errors:  # _FORTIFY_SOURCE stopped it before any write
        assert (check["verdict"], suspects, truth.overwritten) == ("intact", [], set())
        return
    assert truth.overwritten
    assert check["verdict"] == "damaged"
    slots = {int(each["slot"], 16) for each in check["damage"] if each["kind"] == "return-address"}
    assert min(truth.overwritten) in slots
    assert slots == truth.overwritten if kind == "hardware" else slots <= truth.overwritten
    assert bug.variable in suspects or not suspects

"""A shadow stack never makes the answer worse.

The programs with planted bugs are split at random into instrumented and plain files. Each crash
must give no false frame, and no less than the same core does with its entries hidden, or than the
same bug does in a plain build.
"""

import functools
import random

import pytest

from support import planted
from support.cores import Core
from support.planted_truth import assert_true_frames, read_truth
from support.traces import trace

pytestmark = pytest.mark.only("x86_64", "the bugs are planted for its frames")

SPLITS = [
    pytest.param(
        program,
        hardened,
        seed,
        id=f"{program}-{'hardened' if hardened else 'unhardened'}-{seed}",
        marks=[pytest.mark.slow] * (hardened or seed >= 2),
    )
    for program in planted.BUGS
    for hardened in (False, True)
    for seed in range(4 if hardened else 12)
]
HEADER_BYTES, PAGE = 128, 4096  # of a block of the registry


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """Gives the program, beside a core of each bug. With no seed, every file is plain."""

    @functools.cache
    def objects(program, hardened, software):
        folder = tmp_path_factory.mktemp("objects")
        return planted.compile_files(program, folder, hardened=hardened, software=software)

    @functools.cache
    def split(program, hardened, seed):
        chosen = objects(program, hardened, False)
        if seed is not None:
            chance = random.Random(f"{program} {seed}")
            count = chance.randrange(1, len(chosen))
            instrumented = chance.sample(range(len(chosen)), count)
            chosen = [objects(program, hardened, n in instrumented)[n] for n in range(len(chosen))]
        top = tmp_path_factory.mktemp(f"{program}-{seed}-")
        folder = planted.link(program, chosen, top, hardened=hardened, software=seed is not None)
        planted.crash_here(program, folder)
        return folder / program

    return split


@functools.cache
def first_thread(core):
    return trace("--check", core)["threads"][0]


def without_entries(core):
    copy = Core.read(core)
    for block in copy.find(b"SHSTKREG"):
        for address in range(block + HEADER_BYTES, block + PAGE, 8):
            copy.set_word(address, 0)
    return copy.write(core.with_suffix(".hidden"))


def calls(thread):
    return [frame["function"] for frame in thread["frames"] if not frame["inlined"]]


def outer_calls(thread, truth):
    """The functions shown of those that had called the buffer's owner."""
    outer = set(truth.chain[truth.owner + 1 :])
    return [
        frame["function"]
        for frame in thread["frames"]
        if not frame["inlined"]
        and outer & {int(pc, 16) for pc in [frame["pc"], *frame.get("other_pcs", [])]}
    ]


def suspects(thread):
    check = thread["check"]
    return {each["variable"] for each in [check["suspect"], *check["other_suspects"]] if each}


def shortfalls(ours, our_calls, theirs, their_calls, bug):
    remaining = iter(our_calls)
    checks = {
        f"{our_calls} lacks some of {their_calls}": not all(f in remaining for f in their_calls),
        "no damage": theirs["check"]["verdict"] == "damaged" != ours["check"]["verdict"],
        "no suspect": bug.variable in suspects(theirs) - suspects(ours),
    }
    return [shortfall for shortfall, found in checks.items() if found]


@pytest.mark.parametrize(("name", "hardened", "seed"), SPLITS)
def test_a_split_gives_no_less_than_a_plain_build(crashed, name, hardened, seed):
    program, plain_program = crashed(name, hardened, seed), crashed(name, hardened, None)
    faults = []
    for bug in planted.BUGS[name]:
        core = program.with_name(f"{bug.name}.core")
        thread, truth = first_thread(core), read_truth(program, bug)
        hidden = first_thread(without_entries(core))
        plain = first_thread(plain_program.with_name(core.name))
        plain_calls = outer_calls(plain, read_truth(plain_program, bug))
        found = shortfalls(thread, calls(thread), hidden, calls(hidden), bug)
        found += [
            f"plain: {s}"
            for s in shortfalls(thread, outer_calls(thread, truth), plain, plain_calls, bug)
        ]
        try:
            assert_true_frames(thread, truth)
        except AssertionError as error:
            found.append(f"false: {str(error)[:200]}")
        found += [
            f"doubts {frame['function']}"
            for frame in thread["candidates"]
            if frame["source"] == "shadow"
        ]
        faults += [f"{core}: {fault}" for fault in found]
    assert not faults, "\n".join(faults)

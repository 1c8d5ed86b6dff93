"""The true chain of a planted bug's core, none of which comes from shstk.

libgcc walks the stack just before the overflow, and eu-stack gives the calls that were made after
it, whose slots are intact.
"""

import re
from dataclasses import dataclass

from support.cores import Core
from support.recovery import read_thread, score
from support.tools import need, run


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
    if function_at(inner[0]) == "shstk_hook_exit":
        del inner[0]
    names = [function_at(pc) for pc in inner]
    # Uninstrumented, the owner may have returned to a wild address, which then stands in for it.
    inner = inner[: names.index(owner) + 1 if owner in names else 1]
    core = Core.read(core_path)
    overwritten = {slot for pc, slot in outer if core.word(slot) != pc}
    return Truth(inner + [pc for pc, _ in outer], len(inner) - 1, overwritten, bias)


def assert_true_frames(thread, truth):
    """Frames may be missing only where a gap is shown."""
    assert int(thread["frames"][0]["pc"], 16) == truth.chain[0]
    result = score(read_thread(thread), [(pc, True) for pc in truth.chain[1:]])
    assert not result.false_frame
    assert not result.unmarked_gap
    assert thread["gap_after"] or int(thread["frames"][-1]["pc"], 16) == truth.chain[-1]

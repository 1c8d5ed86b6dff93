"""AArch64."""

import re

from .architecture import Architecture


def _find_saved_link(instruction: str) -> int | None:
    match = re.match(r"st[rp]\s+(x\d+, )?x30, (?:x\d+, )?\[sp(?:, #(-?\d+))?\](!?)", instruction)
    if not match:
        return None
    comes_second, offset, moves_stack_pointer = match.groups()
    return (0 if moves_stack_pointer else int(offset or 0)) + (8 if comes_second else 0)


ARCHITECTURE = Architecture(
    ("aarch64",),
    machine=183,
    pc="pc",
    sp="sp",
    link="x30",
    pushed_by_call=0,
    thread_registers=("vg", "tpidr", "pauth_cmask", "pauth_dmask"),
    find_saved_link=_find_saved_link,
    is_store=lambda instruction: not re.match(r"ld(r|ur|n?p|[1-4])", instruction),
    repeats=lambda _instruction: False,
    watchpoints=4,
    host_name="aarch64",
    cpu_feature="gcs",
    regset_indexes={"x30": 30, "sp": 31, "pc": 32},
    shadow_pointer="gcspr",
    shadow_regset=0x410,  # NT_ARM_GCS
    shadow_regset_words=3,
)

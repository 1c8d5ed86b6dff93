"""x86-64."""

import re

from .architecture import Architecture


def _is_store(instruction: str) -> bool:
    """The destination comes last in AT&T's syntax, and first in Intel's."""
    text = instruction.partition("#")[0].strip()
    if re.match(r"(cmp[bwlq]?|test[bwlq]?|pop[wq]?|leaveq?|retq?)\b", text):
        return False
    if "xchg" in text or "," not in text:
        return True
    return not re.search(r",%\w+(\{.*)?$", text) if "%" in text else "[" in text.split(",")[0]


ARCHITECTURE = Architecture(
    ("i386:x86-64", "i386:x86-64:intel"),
    machine=62,
    pc="rip",
    sp="rsp",
    link=None,
    pushed_by_call=8,
    thread_registers=("fs_base", "gs_base"),
    find_saved_link=None,
    is_store=_is_store,
    repeats=lambda instruction: bool(re.match(r"rep\w* (movs|stos)", instruction)),
    watchpoints=4,
    host_name="x86_64",
    cpu_feature="user_shstk",
    regset_indexes={"rip": 16, "rsp": 19},
    shadow_pointer="pl3_ssp",
    shadow_regset=0x204,  # NT_X86_SHSTK
    shadow_regset_words=1,
)

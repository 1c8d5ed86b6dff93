"""Where a function lies in this run, and where it comes to have a return slot.

Much of this runs in event handlers, where a command that fails would end GDB's wait for the
program. So it runs none that can.
"""

import contextlib
import os
import re
from dataclasses import dataclass

import gdb

from .. import arch, inferior
from ..tripwire import in_c

MAX_PROLOGUE = 1024  # instructions that are searched for the one that saves the link register
MAX_FUNCTION_BYTES = 1 << 20
RETURN_ADDRESS = "return address"


@dataclass(frozen=True)
class Function:
    """A function is known by its name, or else by its distance from its module's .text section."""

    name: str
    module: str = ""
    offset: int = 0
    kind: str = RETURN_ADDRESS
    """Which of its slots is watched."""
    depth: int = 0
    """Of any other kind of slot, below the CFA. It holds only for the copy at `offset`."""


def text_start(module: str) -> int | None:
    """Where a loaded module's .text is. Only base names are compared: it may have moved."""
    listing = inferior.output_of("info files")
    for start, path in re.findall(r"(0x\w+) - 0x\w+ is \.text(?: in (.*))?$", listing, re.M):
        if os.path.basename(path or gdb.current_progspace().filename) == os.path.basename(module):
            return int(start, 16)
    return None


def _symbol_at(pc: int) -> tuple[str, int] | None:
    """The name and start of a function, by the symbol table."""
    match = re.fullmatch(r"0x\w+ <(.*?)(?:\+(\d+))?>", gdb.format_address(pc))
    return (match[1], pc - int(match[2] or 0)) if match else None


def holder_of(pc: int) -> tuple[str, int] | None:
    """The name and start of the function that owns the frame at this address."""
    with contextlib.suppress(RuntimeError):
        block = gdb.block_for_pc(pc)
        while block and block.superblock and not block.superblock.is_static:
            block = block.superblock
        if block and block.function:
            return block.function.print_name, int(block.function.value().address)
    return _symbol_at(pc)


def lies_outside(pc: int, start: int) -> bool:
    """Whether the address is surely not in the function that starts there."""
    holder, library_of = holder_of(pc), gdb.current_progspace().solib_name
    if holder:
        return holder[1] != start
    return holder_of(start) is not None or library_of(pc) != library_of(start)


def starts_by_name(name: str) -> dict[int, str]:
    try:
        places = gdb.decode_line(name)[1] or ()
    except gdb.error:
        return {}
    holders = (holder_of(int(place.pc)) or (name, int(place.pc)) for place in places)
    return {start: name for name, start in holders if start and not name.endswith("@plt")}


def _clones(name: str) -> dict[int, str]:
    """Such as f.constprop.0. Without debug information, GDB does not know whose they are."""
    if not re.fullmatch(r"[\w:]+", name):
        return {}
    with in_c():
        listing = inferior.output_of(rf"info functions -q ^{name}\(\.\|(.*clone\)")
    found = re.findall(r"^(0x[0-9a-f]+) +(.*)", listing, re.M)
    return {int(start, 16): clone for start, clone in found if ".cold" not in clone}


def find_starts(function: Function) -> dict[int, str]:
    """Each copy of it, and each function that it is inlined in, with its name."""
    starts = {} if function.depth else starts_by_name(function.name)
    if not function.module:
        return _clones(function.name) | starts
    text = text_start(function.module)
    if starts or text is None:
        return starts
    start = text + function.offset
    name, holders_start = holder_of(start) or (function.name, start)
    return {start: name} if holders_start == start else {}  # It may have been rebuilt.


def last_instruction(pc: int) -> tuple[int, str] | None:
    """The address and text of the one that has just fired a watchpoint, where that can be found."""
    architecture, holder = gdb.newest_frame().architecture(), holder_of(pc - 1)
    table = arch.of(gdb.newest_frame())
    # Where there is a link register, all instructions are of one length.
    start = pc - architecture.disassemble(pc)[0]["length"] if table.link else None
    start = start or (holder[1] if holder and 0 < pc - holder[1] < MAX_FUNCTION_BYTES else pc)
    *before, current = architecture.disassemble(start, pc)
    if current["addr"] != pc:
        return None
    found = current if table.repeats(current["asm"]) else before[-1] if before else None
    return (found["addr"], found["asm"]) if found else None


@dataclass(frozen=True)
class SlotSetUp:
    """Just before the instruction at `pc`, the slot is filled, this far above the stack pointer."""

    pc: int
    offset: int


def find_slot_set_up(start: int, depth: int = 0) -> SlotSetUp | None:
    """None for a function that keeps its return address in a register.

    A slot that is given by its depth is found at the function's start, before it is filled.
    """
    architecture = arch.of(gdb.selected_inferior())
    find_saved_link = architecture.find_saved_link
    if depth:
        return SlotSetUp(start, architecture.pushed_by_call - depth)
    if find_saved_link is None:
        return SlotSetUp(start, 0)
    holder, pc = holder_of(start), start
    for _ in range(MAX_PROLOGUE):
        if holder_of(pc) != holder:
            break
        (instruction,) = gdb.selected_inferior().architecture().disassemble(pc)
        pc += instruction["length"]
        if (offset := find_saved_link(instruction["asm"])) is not None:
            return SlotSetUp(pc, offset)
    return None

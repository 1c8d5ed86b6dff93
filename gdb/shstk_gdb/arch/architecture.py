"""The table that a port fills in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    gdb_names: tuple[str, ...]
    machine: int
    """As ELF's e_machine."""
    pc: str
    sp: str
    """Those registers' own names, for an unwinder cannot set them by GDB's aliases."""

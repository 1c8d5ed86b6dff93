"""The table that a port fills in."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Architecture:
    gdb_names: tuple[str, ...]
    machine: int
    """As ELF's e_machine."""
    pc: str
    sp: str
    """The real names of `pc` and `sp`, for an unwinder cannot set them by GDB's aliases."""
    link: str | None
    """The register that a return takes its address from, if that is not the top of the stack."""
    pushed_by_call: int
    """In bytes."""
    thread_registers: tuple[str, ...]
    """Those that are the same in all of a thread's frames. A target need not have them."""
    find_saved_link: Callable[[str], int | None] | None
    """If an instruction saves that register: where, from the stack pointer that it leaves."""
    is_store: Callable[[str], bool]
    """Whether an instruction, as GDB shows it, may write to memory."""
    repeats: Callable[[str], bool]
    """Whether a watchpoint may stop an instruction half done, and leave the PC at it."""
    watchpoints: int
    """How many the hardware usually has."""
    host_name: str
    """As `uname -m` prints it."""
    cpu_feature: str
    """The word in /proc/cpuinfo for shadow stacks."""
    regset_indexes: dict[str, int]
    """Where ptrace's general registers have `pc`, `sp` and any `link`, in words."""
    shadow_pointer: str
    """The register's name, in a GDB that knows of shadow stacks."""
    shadow_regset: int
    shadow_regset_words: int
    """The pointer is the last. If there are more, bit 0 of the first says that it is in use."""

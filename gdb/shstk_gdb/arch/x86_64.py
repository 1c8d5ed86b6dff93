"""x86-64, and its CET shadow stack in a process on this machine."""

import contextlib
import ctypes
import functools
import re

from .architecture import Architecture

ARCHITECTURE = Architecture(("i386:x86-64", "i386:x86-64:intel"), machine=62, pc="rip", sp="rsp")

WORD = 8
PTRACE_GETREGSET, PTRACE_SETREGSET, NT_X86_SHSTK = 0x4204, 0x4205, 0x204


@functools.cache
def machine_has_shadow_stack() -> bool:
    try:
        with open("/proc/cpuinfo") as cpuinfo:
            return "user_shstk" in next((line for line in cpuinfo if line.startswith("flags")), "")
    except OSError:
        return False


def thread_has_shadow_stack(tid: int) -> bool:
    with contextlib.suppress(OSError), open(f"/proc/{tid}/status", errors="replace") as status:
        features = (line.split() for line in status if line.startswith("x86_Thread_features:"))
        return "shstk" in next(features, [])
    return False


def _transfer_pointer(request: int, tid: int, value: int = 0) -> int:
    """GDB is the tracer, so the kernel lets us."""
    pointer = ctypes.c_uint64(value)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(pointer), WORD)
    if ctypes.CDLL(None, use_errno=True).ptrace(request, tid, ctypes.c_long(NT_X86_SHSTK), vector):
        raise OSError(ctypes.get_errno(), "no access to the shadow stack pointer")
    return pointer.value


def read_shadow_pointer(tid: int) -> int:
    return _transfer_pointer(PTRACE_GETREGSET, tid)


def write_shadow_pointer(tid: int, pointer: int) -> None:
    _transfer_pointer(PTRACE_SETREGSET, tid, pointer)


def return_slot(cfa: int) -> int:
    return cfa - WORD


def returns_in(disassembly: str) -> list[int]:
    """The addresses of the return instructions in a listing of GDB's."""
    return [int(at, 16) for at in re.findall(r"(0x[0-9a-f]+) <.*>:\s+(?:\w+ )?ret\b", disassembly)]

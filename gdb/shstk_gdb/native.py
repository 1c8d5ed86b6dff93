"""The hardware shadow stack of a process on GDB's own machine."""

import contextlib
import ctypes
import functools
import os

from . import arch

PTRACE_GETREGSET, PTRACE_SETREGSET = 0x4204, 0x4205

HOST = next((each for each in arch.ALL if each.host_name == os.uname().machine), None)


@functools.cache
def machine_has_shadow_stack() -> bool:
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as cpuinfo:
        features = next((line for line in cpuinfo if line.startswith(("flags", "Features"))), "")
        return HOST is not None and HOST.cpu_feature in features.split()
    return False


def _transfer(request: int, tid: int, *values: int) -> list[int]:
    """GDB is the tracer, so the kernel lets us."""
    if HOST is not None:
        words = (ctypes.c_uint64 * HOST.shadow_regset_words)(*values)
        vector = (ctypes.c_size_t * 2)(ctypes.addressof(words), ctypes.sizeof(words))
        if not ctypes.CDLL(None).ptrace(request, tid, ctypes.c_long(HOST.shadow_regset), vector):
            return list(words)
    raise OSError("no access to the shadow stack pointer")


def read_shadow_pointer(tid: int) -> int:
    """0 if the thread's shadow stack is off."""
    with contextlib.suppress(OSError):
        *flags, pointer = _transfer(PTRACE_GETREGSET, tid)
        return pointer if not flags or flags[0] & 1 else 0
    return 0


def write_shadow_pointer(tid: int, pointer: int) -> None:
    *flags, _ = _transfer(PTRACE_GETREGSET, tid)
    _transfer(PTRACE_SETREGSET, tid, *flags, pointer)

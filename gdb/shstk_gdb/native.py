"""The hardware shadow stack of a process on GDB's own machine."""

import contextlib
import ctypes
import functools
import os
from typing import NamedTuple

from . import arch

PTRACE_POKEDATA, PTRACE_GETREGSET, PTRACE_SETREGSET = 5, 0x4204, 0x4205
NT_PRSTATUS = 1

HOST = next((each for each in arch.ALL if each.host_name == os.uname().machine), None)


@functools.cache
def machine_has_shadow_stack() -> bool:
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as cpuinfo:
        features = next((line for line in cpuinfo if line.startswith(("flags", "Features"))), "")
        return HOST is not None and HOST.cpu_feature in features.split()
    return False


def _ptrace(request: int, tid: int, address: int, data: int) -> None:
    """GDB is the tracer, so the kernel lets us."""
    if ctypes.CDLL(None).ptrace(request, tid, ctypes.c_ulong(address), ctypes.c_ulong(data)):
        raise OSError(f"ptrace request {request:#x} failed for thread {tid}")


def _host() -> arch.Architecture:
    if HOST is None:
        raise OSError("this machine's architecture is not supported")
    return HOST


def _transfer(request: int, tid: int, regset: int, count: int, *values: int) -> list[int]:
    words = (ctypes.c_uint64 * count)(*values)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(words), ctypes.sizeof(words))
    _ptrace(request, tid, regset, ctypes.addressof(vector))
    return list(words)


def _transfer_shadow(request: int, tid: int, *values: int) -> list[int]:
    return _transfer(request, tid, _host().shadow_regset, _host().shadow_regset_words, *values)


class Registers(NamedTuple):
    pc: int
    sp: int
    link: int | None


def read_registers(tid: int) -> Registers:
    """It serves where GDB already counts the thread as running, but has not yet resumed it."""
    host, indexes = _host(), _host().regset_indexes
    words = _transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, max(indexes.values()) + 1)
    link = words[indexes[host.link]] if host.link else None
    return Registers(words[indexes[host.pc]], words[indexes[host.sp]], link)


def write_word(tid: int, address: int, word: int) -> None:
    """A tracer may write to a shadow stack, though the program may not."""
    _ptrace(PTRACE_POKEDATA, tid, address, word)


def read_shadow_pointer(tid: int) -> int:
    """0 if the thread's shadow stack is off."""
    with contextlib.suppress(OSError):
        *flags, pointer = _transfer_shadow(PTRACE_GETREGSET, tid)
        return pointer if not flags or flags[0] & 1 else 0
    return 0


def write_shadow_pointer(tid: int, pointer: int) -> None:
    *flags, _ = _transfer_shadow(PTRACE_GETREGSET, tid)
    _transfer_shadow(PTRACE_SETREGSET, tid, *flags, pointer)

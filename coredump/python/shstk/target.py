"""A stopped program that the caller can read, as a debugger or an emulator can."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _binding
from ._calls import Callbacks
from ._library import c_integer, c_string, sized


class Crash(NamedTuple):
    signal: int
    code: int
    address: int


@dataclass
class Target:
    machine: int
    """As ELF's e_machine: 62 for x86-64, 183 for AArch64."""

    read_memory: Callable[[int, int], bytes]
    """Given an address and a size: as many of those bytes as are known. Keep the program stopped
    for as long as its snapshot is used."""

    threads: Mapping[int, Mapping[str, int]]
    """By thread ID, the values of those `register_names` that are known."""

    crash: Crash | None = None
    """Of the first thread."""

    maps: str | None = None
    """In the format of /proc/PID/maps. None for a process that the calling thread is tracing."""

    auxiliary_vector: Sequence[int] = ()

    thread_names: Mapping[int, str] = field(default_factory=dict)


def describe(target: Target, callbacks: Callbacks) -> _binding.Target:
    def read_memory(address: int, buffer: int, size: int) -> int:
        data = bytes(target.read_memory(address, size))[:size]
        ctypes.memmove(buffer, data, len(data))
        return len(data)

    def read_register(tid: int, name: bytes, out: Any) -> bool:
        value = target.threads[tid].get(name.decode())
        out[0] = value or 0
        return value is not None

    tids = [c_integer(tid, "a thread's ID") for tid in target.threads]
    crash, words = target.crash or Crash(0, 0, 0), target.auxiliary_vector
    names = [c_string(target.thread_names.get(tid)) for tid in tids]
    return sized(
        _binding.Target,
        machine=target.machine,
        read_memory=callbacks.wrap(_binding.TargetReadMemory, read_memory),
        read_register=callbacks.wrap(_binding.TargetReadRegister, read_register),
        threads=(ctypes.c_int32 * len(tids))(*tids),
        thread_count=len(tids),
        signal=crash.signal,
        signal_code=crash.code,
        fault_address=crash.address,
        maps=c_string(target.maps),
        auxiliary_vector=(ctypes.c_uint64 * len(words))(*words),
        auxiliary_vector_words=len(words),
        thread_names=(ctypes.c_char_p * len(names))(*names),
    )

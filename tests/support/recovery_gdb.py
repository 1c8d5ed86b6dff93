"""Runs inside GDB: saves the true chain of a core, or of a program stopped at random moments."""

import bisect
import ctypes
import functools
import itertools
import json
import os
import random
import re
import signal
import struct
import subprocess
import threading

import gdb

# By GDB's name of the architecture: the registers that a function saves, its return address last.
SAVED = {
    "i386:x86-64": ("rbx", "rbp", "r12", "r13", "r14", "r15", "rip"),
    "aarch64": tuple(f"x{number}" for number in range(19, 31)),
}


def read(address, layout):
    memory = gdb.selected_inferior().read_memory(address, struct.calcsize(layout))
    return struct.unpack(layout, memory)


@functools.cache
def function_table(header):
    """From .eh_frame_hdr, relative to it: where each function starts, and its FDE."""
    (count,) = read(header + 8, "<I")
    table = read(header + 12, f"<{2 * count}i")
    return table[::2], table[1::2]


@functools.cache
def static_functions():
    """A static program has no such table, and is loaded at the addresses that readelf gives."""
    command = ["readelf", "--debug-dump=frames", gdb.current_progspace().filename]
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    return [(int(a, 16), int(b, 16)) for a, b in re.findall(r"FDE .* pc=(\w+)\.\.(\w+)", listing)]


@functools.cache
def returns_between(start, end):
    code = gdb.selected_inferior().architecture().disassemble(start, end - 1)
    return [each["addr"] for each in code if re.match(r"(repz |bnd )?ret", each["asm"])]


def returns_of(pc, headers):
    """The RET instructions of the function that holds pc, or None if no FDE covers it."""
    for header in headers:
        if abs(pc - header) < 1 << 31:
            starts, entries = function_table(header)
            index = bisect.bisect_right(starts, pc - header) - 1
            start, (size,) = header + starts[index], read(header + entries[index] + 12, "<I")
            if start <= pc < start + size:
                return returns_between(start, start + size)
    for start, end in static_functions():
        if start <= pc < end:
            return returns_between(start, end)
    return None


def describe(frame, headers):
    frame.select()
    *callee_saved, return_address = SAVED[frame.architecture().name()]
    information = gdb.execute("info frame", to_string=True) if frame.older() else ""
    saved = {name: int(at, 16) for name, at in re.findall(r"(\w+) at (0x\w+)", information)}
    module = gdb.solib_name(frame.pc()) or gdb.current_progspace().filename
    return {
        "pc": frame.pc(),
        "sp": int(frame.read_register("sp")),
        "function": f"{frame.name() or '??'} in {os.path.basename(module)}",
        "returns": returns_of(frame.pc() - bool(frame.level()), headers),
        "registers": {name: int(frame.read_register(name)) % 2**64 for name in callee_saved},
        "saved_at": {name: saved[name] for name in callee_saved if name in saved},
        "return_slot": saved.get(return_address),
    }


def true_chain():
    """The physical frames, or None unless each is a plain call and the last is the outermost."""
    sections = gdb.execute("info files", to_string=True)
    headers = [int(at, 16) for at in re.findall(r"(0x\w+) - \w+ is \.eh_frame_hdr", sections)]
    frames = [gdb.newest_frame()]
    while older := frames[-1].older():
        frames.append(older)
    if frames[-1].unwind_stop_reason() != gdb.FRAME_UNWIND_OUTERMOST:
        return None
    if any(frame.type() != gdb.NORMAL_FRAME for frame in frames):
        return None
    chain = [describe(frame, headers) for frame in frames]
    in_place = all(
        read(frame["return_slot"], "<Q") == (caller["pc"],) if frame["return_slot"] else not index
        for index, (frame, caller) in enumerate(itertools.pairwise(chain))
    )
    # GDB holds a thread in clone3, where glibc has no unwind rules, for long enough to be hit.
    return chain if in_place and chain[0]["returns"] is not None else None


def save_truth(name, least_frames):
    """Write NAME.json for the selected thread. False if it has no chain that will do."""
    for setting in ("backtrace past-main on", "backtrace past-entry on"):
        gdb.execute(f"set {setting}")
    chain = true_chain()
    if not chain or len(chain) < least_frames:
        return False
    with open(f"{name}.json", "w") as out:
        json.dump({"tid": gdb.selected_thread().ptid[1], "frames": chain}, out)
    return True


def run_for(seconds, chance):
    """Let the program run, then stop one of its threads. False if it ended first."""
    inferior = gdb.selected_inferior()
    pid, tid, _ = chance.choice(inferior.threads()).ptid
    timer = threading.Timer(seconds, ctypes.CDLL(None).tgkill, (pid, tid, signal.SIGSTOP))
    # GDB's main thread must be the one that hears of its children.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    timer.start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    gdb.execute("continue")
    timer.cancel()
    return bool(inferior.pid)


def record(arguments, count, seed, pause, least_frames):
    """Write N.core and N.json here. `arguments` are shell words; each set is used in turn."""
    chance = random.Random(seed)
    gdb.execute("set confirm off")
    gdb.execute("handle SIGSTOP stop nopass")
    done, running = 0, None
    for _ in range(20 * count):
        wanted = arguments[done * len(arguments) // count]
        if running != wanted:
            gdb.execute(f"starti {wanted} </dev/null >/dev/null")
        running = wanted if run_for(chance.uniform(0.2, 1) * pause, chance) else None
        if running and save_truth(done, least_frames):
            gdb.execute(f"gcore {done}.core")
            done += 1
            if done == count:
                return
    raise gdb.GdbError(f"only {done} of {count} stops had a whole chain")

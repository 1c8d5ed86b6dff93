"""Smashing the stacks of intact cores, and scoring a backtrace of each against the truth."""

import contextlib
import json
import random
import re
import signal
import struct
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from support.cores import (
    FILE_HEADER,
    MACHINE,
    NT_PRSTATUS,
    NT_SIGINFO,
    PT_NOTE,
    SEGMENT_HEADER,
    SI_KERNEL,
)
from support.recovery_stops import Stop
from support.tools import ARCH, READERS, need, run

MODES = ("stopped", "at-ret", "after-ret")
LEAST_SURVIVORS = 2
SEGV_MAPERR = 1
# In NT_PRSTATUS.
REGISTERS = {
    "x86_64": {"r15": 112, "r14": 120, "r13": 128, "r12": 136, "rbp": 144, "rbx": 152},
    "aarch64": {f"x{number}": 112 + 8 * number for number in range(31)},
}[ARCH] | {"pc": MACHINE.offsets[MACHINE.pc], "sp": MACHINE.offsets[MACHINE.sp]}
HAS_LINK_REGISTER = ARCH == "aarch64"
CURRENT_SIGNAL, TID = 12, 32


class PatchedCore:
    """A core that is changed in place, and changed back."""

    def __init__(self, file, tid):
        self.file, self.undo, self.segments, self.notes = file, [], [], {}
        header = FILE_HEADER.unpack(self.read(0, FILE_HEADER.size))
        table = self.read(header[5], header[10] * SEGMENT_HEADER.size)
        for kind, _, offset, address, _, size, _, _ in SEGMENT_HEADER.iter_unpack(table):
            if kind == PT_NOTE:
                self._find_notes(offset, offset + size, tid)
            else:
                self.segments.append((address, size, offset))

    def _find_notes(self, at, end, tid):
        current = None
        while at < end:
            name_size, size, kind = struct.unpack("<III", self.read(at, 12))
            at += 12 + name_size + -name_size % 4
            if kind == NT_PRSTATUS:
                current = int.from_bytes(self.read(at + TID, 4), "little")
            if current == tid:
                self.notes[kind] = at
            at += size + -size % 4

    def read(self, offset, size):
        self.file.seek(offset)
        return self.file.read(size)

    def write(self, offset, data):
        self.undo.append((offset, self.read(offset, len(data))))
        self.file.seek(offset)
        self.file.write(data)

    def restore(self):
        for offset, data in reversed(self.undo):
            self.file.seek(offset)
            self.file.write(data)
        self.undo.clear()

    def offset(self, address):
        return next(at + address - low for low, n, at in self.segments if low <= address < low + n)

    def word(self, address):
        return int.from_bytes(self.read(self.offset(address), 8), "little")

    def set_register(self, name, value):
        self.write(self.notes[NT_PRSTATUS] + REGISTERS[name], struct.pack("<Q", value))

    def set_fault(self, code, address):
        self.write(self.notes[NT_PRSTATUS], struct.pack("<i", signal.SIGSEGV))
        self.write(self.notes[NT_PRSTATUS] + CURRENT_SIGNAL, struct.pack("<h", signal.SIGSEGV))
        self.write(self.notes[NT_SIGINFO], struct.pack("<iii4xQ", signal.SIGSEGV, 0, code, address))


@contextlib.contextmanager
def private_copy(stop, path):
    run("cp", "--sparse=always", stop.core, path)
    with open(path, "r+b", buffering=0) as file:
        yield PatchedCore(file, stop.truth["tid"])


def _filling(kind, size, chance):
    if kind == "text":
        return bytes(chance.choices(b"abcdefghijklmnopqrstuvwxyz ABCDEF0123456789/.", k=size))
    return chance.randbytes(size) if kind == "noise" else bytes(size)


@dataclass
class Case:
    """An overflow that starts in frame `victim` and destroys the pcs of the next `lost` frames."""

    stop: Stop
    name: str
    mode: str = "intact"
    victim: int = 0
    lost: int = 0
    fill: str = "nothing"
    start: int = 0
    data: bytes = b""
    partial: bool = False
    ret: int = 0

    @classmethod
    def intact(cls, stop):
        return cls(stop, f"{stop.program}:{stop.number}:intact")

    @classmethod
    def random(cls, stop, seed):
        case = cls(stop, f"{stop.program}:{stop.number}:{seed}")
        chance, frames = random.Random(case.name), stop.truth["frames"]
        slots = [frame["return_slot"] for frame in frames]
        first = 0 if (slots[0] or 0) >= frames[0]["sp"] else 1  # a leaf may have none
        room = len(frames) - 1 - first - LEAST_SURVIVORS
        case.lost = chance.randint(1, min(4, room))
        anywhere = chance.randint(0, room - case.lost)
        case.victim = first + (
            anywhere if chance.random() < 0.25 else min(anywhere, chance.randrange(4))
        )
        victim = frames[case.victim]
        case.mode = chance.choice(MODES) if victim["returns"] else "stopped"
        case.ret = chance.choice(victim["returns"] or [0])
        case.fill = chance.choice(["text", "noise", "zeros"])
        lowest = slots[case.victim - 1] + 8 if case.victim > first else victim["sp"]
        case.start = chance.randint(lowest, slots[case.victim])
        last = case.victim + case.lost - 1
        end = chance.randint(slots[last] + 8, slots[last + 1])
        case.data = _filling(case.fill, end - case.start, chance)
        if chance.random() < 0.15:
            at, size = slots[last] - case.start, chance.randint(1, 7)
            if not struct.pack("<Q", frames[last + 1]["pc"]).startswith(case.data[at : at + size]):
                case.data, case.partial = case.data[: at + size], True
        return case

    @classmethod
    def stray(cls, stop, seed):
        """One return address is replaced by a value such as a program has, and nothing else."""
        case = cls(stop, f"{stop.program}:{stop.number}:stray{seed}", "stopped", lost=1)
        chance, frames = random.Random(case.name), stop.truth["frames"]
        first = 0 if (frames[0]["return_slot"] or 0) >= frames[0]["sp"] else 1
        case.victim = chance.randint(first, len(frames) - 2 - LEAST_SURVIVORS)
        case.start = frames[case.victim]["return_slot"]
        values = {
            "zero": 0,
            "number": chance.randrange(1, 1000),
            "negative": 2**64 - 1,
            "pointer": frames[-1]["sp"],
            "noise": chance.getrandbits(64),
        }
        case.fill = chance.choice(list(values))
        case.data = struct.pack("<Q", values[case.fill])
        return case

    def apply(self, core):
        if self.data:
            core.write(core.offset(self.start), self.data)
        if self.mode not in ("at-ret", "after-ret"):
            return
        victim, caller = self.stop.truth["frames"][self.victim : self.victim + 2]
        # The epilogue has run, and has loaded whatever the overflow left of the saved registers.
        for name, value in caller["registers"].items():
            saved_at = victim["saved_at"].get(name, 0)
            core.set_register(name, core.word(saved_at) if saved_at >= victim["sp"] else value)
        target = core.word(victim["return_slot"])
        core.set_register("pc", self.ret)
        core.set_register("sp", caller["sp"])
        if HAS_LINK_REGISTER:
            core.set_register("x30", target)
            target = target % 2**56 | (0xFF << 56) * (target >> 55 & 1)  # a jump drops the tag
        if self.mode == "after-ret":
            core.set_register("pc", target)
            core.set_fault(SEGV_MAPERR, target)
        elif not HAS_LINK_REGISTER:
            core.set_register("sp", victim["return_slot"])
            if target >> 47:  # only then does the RET itself fault
                core.set_fault(SI_KERNEL, 0)

    def callers(self):
        """Each true frame after #0: its pc, and whether that is still on the stack."""
        first = 1 if self.mode in ("intact", "stopped") else self.victim + 1
        return [
            (frame["pc"], not self.victim < index <= self.victim + self.lost)
            for index, frame in enumerate(self.stop.truth["frames"])
            if index >= first
        ]

    def summary(self):
        partly = ", the last partly" * self.partial
        return f"{self.name} ({self.mode}, {self.lost} lost{partly}, {self.fill})"

    def explain(self):
        lines = [self.summary(), f"program {self.stop.executable}, thread {self.stop.truth['tid']}"]
        if self.data:
            lines.append(f"overwritten: {self.start:#x} up to {self.start + len(self.data):#x}")
        for index, frame in enumerate(self.stop.truth["frames"]):
            place = f"sp {frame['sp']:#x}  return slot {frame['return_slot'] or 0:#14x}"
            note = ""
            if self.victim < index <= self.victim + self.lost:
                note = "  OVERWRITTEN"
            elif self.data and index == self.victim:
                note = "  <- the overflow starts here"
            elif index < self.victim and self.mode != "stopped":
                note = "  (has returned)"
            lines.append(f"#{index:<3} {place}  pc {frame['pc']:#x}  {frame['function']}{note}")
        return "\n".join(lines)


@dataclass
class Backtrace:
    """What a tool shows after frame #0: for each frame, the pcs that it allows."""

    frames: list
    gaps: set = field(default_factory=set)  # indexes of the frames that follow a gap
    verdict: str | None = None


def read_thread(thread):
    """From a thread of shstk-bt's JSON. An inlined call shares its holder's physical frame."""
    trace, gap = Backtrace([], verdict=thread["check"]["verdict"]), False
    for frame in thread["frames"]:
        gap |= frame["gap_before"]
        if not frame["inlined"]:
            if gap:
                trace.gaps.add(len(trace.frames) - 1)
            trace.frames.append({int(pc, 16) for pc in [frame["pc"], *frame.get("other_pcs", [])]})
            gap = False
    del trace.frames[:1]
    return trace


LIST_FRAMES = """python
frame = gdb.newest_frame()
while frame:
    if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
        print(f"#0 {frame.pc():#x}")
    frame = frame.older()
"""


def read_listing(output):
    """From lines that give a frame's number and its pc, and nothing else."""
    pcs = re.findall(r"^#\d+ +(0x\w+|0+\b) *$", output, re.MULTILINE)
    return Backtrace([{int(pc, 16)} for pc in pcs[1:]])


def gdb(core, stop, *more_settings):
    """The thread that was stopped comes first in the core, so GDB selects it."""
    settings = ["debug-file-directory", "backtrace past-main on", "backtrace limit 2000"]
    settings += more_settings
    options = [word for setting in settings for word in ("-iex", f"set {setting}")]
    command = [
        need("gdb"),
        "-nx",
        "-batch",
        *options,
        "-ex",
        LIST_FRAMES,
        stop.executable,
        core,
    ]
    return read_listing(run(*command, status=None, errors="replace").stdout)


def shstk_bt(core, stop, *options):
    result = run(READERS / "shstk-bt", "--json", *options, core, status=None)
    if result.returncode not in (0, 1):
        return Backtrace([], verdict=f"exit status {result.returncode}")
    threads = json.loads(result.stdout)["threads"]
    return read_thread(next(thread for thread in threads if thread["tid"] == stop.truth["tid"]))


@dataclass
class Score:
    survivors: bool  # lists every surviving caller
    whole: bool
    false_frame: bool
    unmarked_gap: bool


def score(trace, callers):
    pcs = [pc for pc, _ in callers]
    remaining = iter(pcs)
    genuine = all(any(pc in frame for pc in remaining) for frame in trace.frames)
    shown = iter(trace.frames)
    survivors = all(any(pc in frame for frame in shown) for pc, survives in callers if survives)
    # Under recursion a frame can stand for several true ones, so follow every reading.
    places = {-1}
    for index, frame in enumerate(trace.frames):
        if places and index in trace.gaps:
            places = set(range(min(places), len(pcs)))
        places = {at + 1 for at in places if at + 1 < len(pcs) and pcs[at + 1] in frame}
    whole = genuine and len(trace.frames) == len(pcs)
    return Score(survivors, whole, not genuine, genuine and not places)


@dataclass
class Result:
    case: Case
    score: Score
    verdict: str | None
    seconds: float

    def faults(self):
        """What shstk-bt must never do. Leaving frames out, and saying so, is not among them."""
        intact = self.case.mode == "intact"
        checks = {
            "false frame": self.score.false_frame,
            "no gap_before": self.score.unmarked_gap,
            "not the true chain": intact and not self.score.whole,
            f"verdict {self.verdict}": self.verdict != ("unknown" if intact else "damaged"),
        }
        return [fault for fault, found in checks.items() if found]


def try_cases(cases, tool=shstk_bt):
    """The results for cases that share one stop."""
    results, stop = [], cases[0].stop
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "core"
        with private_copy(stop, path) as core:
            for case in cases:
                case.apply(core)
                start = time.perf_counter()
                trace = tool(path, stop)
                seconds = time.perf_counter() - start
                results.append(Result(case, score(trace, case.callers()), trace.verdict, seconds))
                core.restore()
    return results


def share(results, quality):
    count = sum(getattr(result.score, quality) for result in results)
    return f"{count} ({count / len(results):.0%})"


def keep(case, path):
    with private_copy(case.stop, path) as core:
        case.apply(core)
    return path

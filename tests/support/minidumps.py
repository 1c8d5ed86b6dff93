"""Taking minidumps apart, changing them, and making them from cores."""

import functools
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from support.cores import NT_FILE, NT_PRSTATUS, NT_SIGINFO, Core
from support.tools import ARCH, need, run

THREADS, MODULES, MEMORY, EXCEPTION, SYSTEM, MEMORY64, THREAD_NAMES = 3, 4, 5, 6, 7, 9, 24
STATUS, COMMAND, AUXV, MAPS, LINK_MAP = (0x47670000 + number for number in (4, 6, 8, 9, 10))
REPAIRS = 0x52504152
LINUX = 0x8201
HEADER = struct.Struct("<4sIIIIIQ")
THREAD = struct.Struct("<I12xQQIIII")  # ID, thread pointer, stack, and context
MODULE = struct.Struct("<QI8xI52xII24x")  # address, size, name, and identity
RANGE = struct.Struct("<QII")
# The processor's number, and the flags of a context that has the general registers.
LAYOUTS = {"x86_64": (9, 0x100003), "aarch64": (12, 0x400003), "aarch64-old": (0x8003, 0x80000002)}


@dataclass
class Minidump:
    """Nothing moves in the file. What is added goes at its end, and so does the list of streams."""

    data: bytearray
    streams: dict  # the size and offset of each type

    @classmethod
    def empty(cls):
        return cls(bytearray(HEADER.pack(b"MDMP", 0xA793, 0, 0, 0, 0, 0)), {})

    @classmethod
    def read(cls, path):
        data = bytearray(Path(path).read_bytes())
        _, _, count, at, *_ = HEADER.unpack_from(data)
        rows = struct.iter_unpack("<III", data[at : at + 12 * count])
        return cls(data, {kind: (size, offset) for kind, size, offset in rows if kind})

    def write(self, path):
        data = self.data + b"".join(struct.pack("<III", k, *v) for k, v in self.streams.items())
        struct.pack_into("<II", data, 8, len(self.streams), len(self.data))
        Path(path).write_bytes(data)
        return path

    def append(self, data):
        self.data += data
        return len(data), len(self.data) - len(data)

    def append_string(self, text):
        units = text.encode("utf-16le", "surrogatepass")
        return self.append(struct.pack("<I", len(units)) + units)[1]

    def string(self, at):
        (size,) = struct.unpack_from("<I", self.data, at)
        return self.data[at + 4 : at + 4 + size].decode("utf-16le")

    def stream(self, kind):
        size, offset = self.streams[kind]
        return bytes(self.data[offset : offset + size])

    def set_stream(self, kind, data):
        self.streams[kind] = self.append(data)

    def patch(self, kind, offset, layout, *values):
        struct.pack_into(layout, self.data, self.streams[kind][1] + offset, *values)

    def items(self, kind, layout):
        return [list(item) for item in layout.iter_unpack(self.stream(kind)[4:])]

    def set_items(self, kind, layout, items):
        rows = b"".join(layout.pack(*item) for item in items)
        self.set_stream(kind, struct.pack("<I", len(items)) + rows)

    def change_module(self, part, *, name=None, identity=None):
        """`identity` is a function of the old record."""
        modules = self.items(MODULES, MODULE)
        module = next(each for each in modules if part in self.string(each[2]))
        if name is not None:
            module[2] = self.append_string(name)
        if identity:
            module[3:] = self.append(identity(bytes(self.data[module[4] :][: module[3]])))
        self.set_items(MODULES, MODULE, modules)


@functools.cache
def _build_id(path):
    found = re.search(r"Build ID: (\w+)", run(need("readelf"), "-n", path, status=None).stdout)
    return b"LEpB" + bytes.fromhex(found[1]) if found else b""


def _context(status, layout):
    registers = status[112:]
    flags = LAYOUTS[layout][1]
    if layout != "x86_64":
        return struct.pack("<Q", flags) + registers[: 33 * 8] + bytes(640)
    order = (10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6, 3, 2, 1, 0, 16)
    words = b"".join(registers[8 * index :][:8] for index in order)
    return struct.pack("<48xI68x", flags) + words + bytes(976)


def _modules(core):
    data = bytes(core.note(NT_FILE).data)
    (count,) = struct.unpack_from("<Q", data)
    rows = struct.iter_unpack("<3Q", data[16 : 16 + 24 * count])
    spans = {}
    for (start, end, _), path in zip(rows, data[16 + 24 * count :].split(b"\0"), strict=False):
        spans.setdefault(path.decode(), [start, end])[1] = end
    return [(path, *span) for path, span in spans.items() if _build_id(path)]


def from_core(path, output, stack_bytes=32 << 10, layout=ARCH):
    """A core's first thread, with no more than every writer gives: its stack, and the modules."""
    core, dump = Core.read(path), Minidump.empty()
    status = bytes(core.note(NT_PRSTATUS).data)
    (tid,) = struct.unpack_from("<I", status, 32)
    start = core.register(core.machine.sp) & -4096
    segment = core.segment(start)
    stack = dump.append(segment.data[start - segment.address :][:stack_bytes])
    context = dump.append(_context(status, layout))
    dump.set_stream(SYSTEM, struct.pack("<H18xI32x", LAYOUTS[layout][0], LINUX))
    dump.set_items(THREADS, THREAD, [(tid, 0, start, *stack, *context)])
    number, code, address = struct.unpack_from("<i4xi4xQ", core.note(NT_SIGINFO).data)
    dump.set_stream(EXCEPTION, struct.pack("<I4xii8xQ128xII", tid, number, code, address, *context))
    modules = [
        (low, high - low, dump.append_string(name), *dump.append(_build_id(name)))
        for name, low, high in _modules(core)
    ]
    dump.set_items(MODULES, MODULE, modules)
    return dump.write(output)

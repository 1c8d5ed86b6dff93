"""Taking cores apart and writing them again, for what no kernel can be made to write."""

import base64
import gzip
import struct
from dataclasses import dataclass, field
from pathlib import Path

from vm.project import ARCH

PT_LOAD, PT_NOTE, PN_XNUM = 1, 4, 0xFFFF
NT_PRSTATUS, NT_FILE = 1, 0x46494C45
NT_SIGINFO, SI_KERNEL = 0x53494749, 0x80
PAGE = 4096
READ_WRITE = 6
FILE_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SEGMENT_HEADER = struct.Struct("<IIQQQQQQ")


@dataclass(frozen=True)
class Machine:
    """What differs between the cores of two architectures."""

    number: int
    status_size: int  # of NT_PRSTATUS
    offsets: dict  # there, by GDB's names: of the PC, the stack and frame pointers, and others
    shadow_note: int
    shadow_flags: bytes  # that come before the pointer in that note
    shadow_register: str

    pc = property(lambda self: next(iter(self.offsets)))
    sp = property(lambda self: list(self.offsets)[1])
    fp = property(lambda self: list(self.offsets)[2])


MACHINES = {
    "x86_64": Machine(62, 336, dict(rip=240, rsp=264, rbp=144, rdi=224), 0x204, b"", "pl3_ssp"),
    "aarch64": Machine(
        183, 392, dict(pc=368, sp=360, x29=344, x30=352), 0x410, struct.pack("<QQ", 1, 0), "gcspr"
    ),
}
MACHINE = MACHINES[ARCH]


def padded(data, unit=4):
    return bytes(data) + bytes(-len(data) % unit)


@dataclass
class Note:
    owner: str
    type: int
    data: bytearray

    def pack(self):
        name = self.owner.encode() + b"\0"
        return (
            struct.pack("<III", len(name), len(self.data), self.type)
            + padded(name)
            + padded(self.data)
        )


@dataclass
class Segment:
    address: int
    size: int
    flags: int = READ_WRITE
    data: bytearray = field(default_factory=bytearray)
    hole: int = 0  # dumped zeros before the data, which take no memory here

    @property
    def end(self):
        return self.address + self.size


def _parse_notes(data):
    at = 0
    while at < len(data):
        name_size, size, kind = struct.unpack_from("<III", data, at)
        owner = data[at + 12 : at + 11 + name_size].decode()
        at += 12 + name_size + -name_size % 4
        yield Note(owner, kind, bytearray(data[at : at + size]))
        at += size + -size % 4


@dataclass
class Core:
    notes: list
    segments: list
    machine: Machine = MACHINE

    @classmethod
    def read(cls, path):
        image = Path(path).read_bytes()
        header = FILE_HEADER.unpack_from(image)
        core = cls([], [], next(each for each in MACHINES.values() if each.number == header[2]))
        for index in range(header[10]):
            kind, flags, offset, address, _, file_size, size, _ = SEGMENT_HEADER.unpack_from(
                image, header[5] + index * SEGMENT_HEADER.size
            )
            data = image[offset : offset + file_size]
            if kind == PT_NOTE:
                core.notes += _parse_notes(data)
            else:
                core.segments.append(Segment(address, size, flags, bytearray(data)))
        return core

    def write(self, path, *, notes_last=False, note_segments=1):
        step = -(-len(self.notes) // note_segments)
        groups = (self.notes[at : at + step] for at in range(0, len(self.notes), step))
        notes = [b"".join(note.pack() for note in group) for group in groups]
        count = len(notes) + len(self.segments)
        headers = {}
        with open(path, "wb") as out:
            out.seek(FILE_HEADER.size + count * SEGMENT_HEADER.size)
            parts = [*enumerate(notes), *enumerate(self.segments, len(notes))]
            for index, part in parts[len(notes) :] + parts[: len(notes)] if notes_last else parts:
                headers[index] = _write_part(out, part)
            extended = count >= PN_XNUM
            sections = out.tell() if extended else 0
            out.write(struct.pack("<32xQ4xI16x", 1, count) * extended)
            out.truncate()
            out.seek(0)
            out.write(_file_header(self.machine, min(count, PN_XNUM), sections))
            out.writelines(headers[index] for index in range(count))
        return Path(path)

    def note(self, kind):
        return next(note for note in self.notes if note.type == kind)

    def segment(self, address):
        return next(each for each in self.segments if each.address <= address < each.end)

    def word(self, address):
        segment = self.segment(address)
        return struct.unpack_from("<Q", segment.data, address - segment.address)[0]

    def set_word(self, address, word):
        segment = self.segment(address)
        struct.pack_into("<Q", segment.data, address - segment.address, word)

    def register(self, name):
        return struct.unpack_from("<Q", self.note(NT_PRSTATUS).data, self.machine.offsets[name])[0]

    def drop_shadow_pointers(self):
        self.notes = [note for note in self.notes if note.type != self.machine.shadow_note]

    @property
    def shadow_pointer(self):
        return int.from_bytes(self.note(self.machine.shadow_note).data[-8:], "little")

    @shadow_pointer.setter
    def shadow_pointer(self, value):
        self.note(self.machine.shadow_note).data[-8:] = value.to_bytes(8, "little")

    @property
    def signal_code(self):
        return struct.unpack_from("<8xi", self.note(NT_SIGINFO).data)[0]

    @signal_code.setter
    def signal_code(self, code):
        struct.pack_into("<i", self.note(NT_SIGINFO).data, 8, code)

    def find(self, needle):
        """The addresses of the pages that start with these bytes."""
        return [
            segment.address + at
            for segment in self.segments
            for at in range(0, len(segment.data), PAGE)
            if segment.data.startswith(needle, at)
        ]

    def rename_file(self, old, new):
        note = self.note(NT_FILE)
        start = 16 + 24 * int.from_bytes(note.data[:8], "little")
        note.data[start:] = note.data[start:].replace(bytes(old) + b"\0", bytes(new) + b"\0")


def _write_part(out, part):
    if isinstance(part, bytes):
        offset = out.tell()
        out.write(part)
        return SEGMENT_HEADER.pack(PT_NOTE, 0, offset, 0, 0, len(part), 0, 4)
    offset = out.tell() + -out.tell() % PAGE
    dumped = part.hole + len(part.data)
    if dumped:
        out.seek(offset + part.hole)
        out.write(part.data)
    return SEGMENT_HEADER.pack(
        PT_LOAD, part.flags, offset, part.address, 0, dumped, part.size, PAGE
    )


def _file_header(machine, count, sections):
    core_type, section_size = 4, 64
    return FILE_HEADER.pack(
        *(b"\x7fELF\2\1\1", core_type, machine.number, 1, 0, FILE_HEADER.size, sections, 0),
        *(FILE_HEADER.size, SEGMENT_HEADER.size, count, section_size * bool(sections)),
        *(bool(sections), 0),
    )


def thread_notes(tid, pc, stack_pointer, shadow_pointer):
    status = bytearray(MACHINE.status_size)
    struct.pack_into("<I", status, 32, tid)
    struct.pack_into("<Q", status, MACHINE.offsets[MACHINE.pc], pc)
    struct.pack_into("<Q", status, MACHINE.offsets[MACHINE.sp], stack_pointer)
    pointer = bytearray(MACHINE.shadow_flags + shadow_pointer.to_bytes(8, "little"))
    return [Note("CORE", NT_PRSTATUS, status), Note("LINUX", MACHINE.shadow_note, pointer)]


def apport_report(core):
    """As apport writes it: gzip's header on a line, and each line base64 by itself."""
    packed = gzip.compress(core)
    pieces = [packed[:10], *(packed[at : at + 1000] for at in range(10, len(packed), 1000))]
    lines = b"".join(b" " + base64.b64encode(piece) + b"\n" for piece in pieces)
    head = b"ProblemType: Crash\nProcMaps:\n CoreDump: base64\nSignal: 11\nCoreDump: base64\n"
    return head + lines + b"UserGroups: N/A\n"

"""Copies of a core's files with no CFI, no other unwind table and no symbol, as a sysroot.

Each gets a new build ID, in the core too, so that no tool finds an installed debug file for it.
"""

import mmap
import os
import re
import shutil
import struct
from pathlib import Path

from support.cores import FILE_HEADER, NT_FILE, Core
from support.recovery import shstk_bt
from support.recovery_stops import Stop, stops_of
from support.tools import run

SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
TELLING_SECTIONS = (
    *(b".eh_frame", b".sframe", b".gcc_except_table"),
    *(b".symtab", b".strtab", b".dynsym", b".debug", b".gnu_debug"),
)
SHT_PROGBITS, SHT_DYNSYM = 1, 11
BUILD_ID_NOTE = re.compile(rb"\x04\0\0\0[\x08\x10\x14]\0\0\0\x03\0\0\0GNU\0")


def _change_build_ids(image):
    for at in [note.end() for note in BUILD_ID_NOTE.finditer(image)]:
        image[at] ^= 0xFF


def make_bare(original, copy):
    """The program headers stay, since GDB compares them with those in the core."""
    image = bytearray(Path(original).read_bytes())
    header = FILE_HEADER.unpack_from(image)
    places = [header[6] + index * SECTION_HEADER.size for index in range(header[12])]
    names = SECTION_HEADER.unpack_from(image, places[header[13]])[4]
    for at in places:
        name, kind, flags, address, offset, size, *_ = SECTION_HEADER.unpack_from(image, at)
        if image.startswith(TELLING_SECTIONS, names + name):
            image[offset : offset + size] = bytes(size)
            empty = SECTION_HEADER.pack(0, SHT_PROGBITS, flags, address, offset, *[0] * 5)
            if kind != SHT_DYNSYM:  # GDB refuses a file whose relocations have no symbol table
                image[at : at + len(empty)] = empty
    _change_build_ids(image)
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(image)


def mapped_files(core):
    note = Core.read(core).note(NT_FILE).data
    (count,) = struct.unpack_from("<Q", note)
    return {Path(os.fsdecode(bytes(name))) for name in note[16 + 24 * count :].split(b"\0") if name}


def _link_soname(library):
    """Debuggers seek libx.so.1.2 as libx.so.1, which is the loader's name for it."""
    if short := re.match(r".*\.so\.\d+(?=\.)", library.name):
        library.with_name(short[0]).symlink_to(library.name)


def make_bare_core(core, copy, root):
    """Copies the core, and fills `root` with the ELF files that it names."""
    for path in mapped_files(core):
        bare = root / path.relative_to("/")
        if not bare.exists() and path.is_file():
            with open(path, "rb") as file:
                if file.read(4) == b"\x7fELF":
                    make_bare(path, bare)
                    _link_soname(bare)
    run("cp", "--sparse=always", core, copy)
    with open(copy, "r+b") as file, mmap.mmap(file.fileno(), 0) as image:
        _change_build_ids(image)
    return copy


def root_of(stop):
    return stop.folder / "root"


def bare_stops_of(name, count):
    """As stops_of, and kept with those. Read them with the files under root_of."""
    originals = stops_of(name, count)
    folder = originals[0].folder / "bare"
    stops = [Stop(name, stop.number, folder) for stop in originals]
    if not (folder / "program").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for original, stop in zip(originals, stops, strict=True):
            make_bare_core(original.core, stop.core, root_of(stop))
            shutil.copy(original.core.with_suffix(".json"), folder)
        (folder / "program").symlink_to(root_of(stop) / original.executable.relative_to("/"))
    return stops


def shstk_bt_bare(core, stop):
    return shstk_bt(core, stop, "--sysroot", root_of(stop))

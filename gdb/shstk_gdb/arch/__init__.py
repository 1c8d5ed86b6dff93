"""What the extension must know of each architecture, beyond what the engine does."""

import gdb

from . import aarch64, x86_64
from .architecture import Architecture

__all__ = ["ALL", "Architecture", "of"]

ALL = (x86_64.ARCHITECTURE, aarch64.ARCHITECTURE)


def of(place: "gdb.Frame | gdb.PendingFrame | gdb.Inferior") -> Architecture:
    name = place.architecture().name()
    for architecture in ALL:
        if name in architecture.gdb_names:
            return architecture
    raise gdb.GdbError("Only x86-64 and AArch64 programs are supported.")

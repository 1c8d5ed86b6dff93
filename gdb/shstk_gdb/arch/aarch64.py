"""AArch64."""

from .architecture import Architecture

ARCHITECTURE = Architecture(("aarch64",), machine=183, pc="pc", sp="sp")

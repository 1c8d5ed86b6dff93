"""The compilers that shstk-cc is tried with."""

from dataclasses import dataclass

from support.tools import BUILD, missing, need
from vm import downloads
from vm.cache import Unavailable

SHSTK_CC = BUILD / "shstk-cc"
COMPILERS = ["gcc-12", "gcc-14", "clang-14", "clang-19"]


@dataclass(frozen=True)
class Compiler:
    c: str
    cxx: str


def compiler(name):
    """The paths of the drivers of one of COMPILERS. The test is skipped if they cannot be had."""
    if name != "gcc-14":
        return Compiler(need(name), need(name.replace("gcc", "g++").replace("clang", "clang++")))
    try:
        folder = downloads.gcc14()
    except Unavailable as prerequisite:
        missing(prerequisite)
    return Compiler(str(folder / "gcc"), str(folder / "g++"))

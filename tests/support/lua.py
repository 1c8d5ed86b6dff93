"""Lua, built from source: the real program that the software shadow stack is tried on."""

from support import sources
from support.tools import PROGRAMS, need, run

WORKLOAD = PROGRAMS / "soft" / "workload.lua"


def files():
    """The interpreter's sources."""
    return sorted(path for path in sources.lua().glob("*.c") if path.name != "luac.c")


def build(output, *flags, compiler="gcc"):
    """Compile each file by itself at -O2, as Lua's own makefile does, and link with `flags` too."""
    arguments = ["-O2", "-DLUA_USE_LINUX", *files(), *flags, "-lm", "-o", output]
    run(need(compiler), *arguments, timeout=600)
    return output

"""Lua, built from source: the real program that the software shadow stack is tried on."""

from support import sources
from support.tools import PROGRAMS, need, run

WORKLOAD = PROGRAMS / "soft" / "workload.lua"


def build(output, *flags, compiler="gcc"):
    """Compile each file by itself at -O2, as Lua's own makefile does, and link with `flags` too."""
    files = sorted(path for path in sources.lua().glob("*.c") if path.name != "luac.c")
    run(need(compiler), "-O2", "-DLUA_USE_LINUX", *files, *flags, "-lm", "-o", output, timeout=600)
    return output

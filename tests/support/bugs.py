"""Cores of tests/programs/triage/bugs.c."""

from support.crashes import has_slots_below_locals
from support.runtime import compile_soft
from support.tools import compile_program

SOURCE = "triage/bugs.c"
BUILDS = {
    "soft-O0": ("gcc", "-O0"),
    "soft-O2": ("gcc", "-O2"),
    "soft-clang": ("clang", "-O2"),
    "soft-static": ("gcc", "-O2 -static"),
    "soft-protected": ("gcc", "-O2 -fstack-protector-strong"),
    "plain-O2": ("gcc", "-O2"),
    "plain-protected": ("gcc", "-O1 -fstack-protector-strong"),
}


def build_bugs(build, folder, *more):
    compiler, flags = BUILDS[build]
    flags = ["-fno-stack-protector", "-U_FORTIFY_SOURCE", *flags.split(), *more]
    folder.mkdir(exist_ok=True)
    if build.startswith("soft"):
        return compile_soft(SOURCE, folder / "bugs", *flags, compiler=compiler)
    return compile_program(SOURCE, folder / "bugs", *flags, compiler=compiler)


def smash_signature(build, reader):
    """GCC for Arm leaves nothing to show whose buffer it was, once its call has returned."""
    is_lost = has_slots_below_locals(BUILDS[build][0]) and "protected" not in build
    return f"stack-smash in {'parse' if is_lost else reader}"


def crash(dump, program, bug, length=100, byte=0x41):
    core = dump(program, bug, length, byte)
    return core.rename(core.with_name(f"{bug}-{length}-{byte}.core"))

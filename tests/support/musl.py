"""Building against musl, with Debian's musl-gcc."""

from pathlib import Path

from support.compilers import SHSTK_CC
from support.tools import PROGRAMS, TRIPLET, compile_program, need

FOLDER = PROGRAMS / "musl"
LINKS = {"dynamic": [], "static": ["-static"]}


def borrowed_headers(folder, *names):
    """A flag that adds the kernel's headers, and these of the system's, but none of glibc's."""
    folder.mkdir()
    for name in ("linux", "asm-generic", f"{TRIPLET}/asm", *names):
        (folder / Path(name).name).symlink_to(Path("/usr/include", name))
    return f"-idirafter{folder}"


def build(source, output, *flags, instrumented=True):
    launcher = SHSTK_CC if instrumented else None
    return compile_program(
        FOLDER / source, output, "-O2", *flags, compiler=need("musl-gcc"), launcher=launcher
    )

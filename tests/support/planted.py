"""Real programs with bugs planted in them, and cores of each bug.

A program is built once with all of its bugs, and an environment variable selects one.
"""

import bz2
import os
import random
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

from support import planted_bugs, sources
from support.compilers import SHSTK_CC
from support.tools import BUILD, PROGRAMS, compile_program, need, run

# What dpkg-buildflags adds on Debian 12.
HARDENING = ["-fstack-protector-strong", "-D_FORTIFY_SOURCE=2", "-Wl,-z,relro"]
NO_HARDENING = ["-fno-stack-protector", "-U_FORTIFY_SOURCE"]
# Without the last, GCC would cut a loop short at the end of its array.
FLAGS = ["-g", "-O2", "-w", "-fno-aggressive-loop-optimizations"]
STACK_KIB = 512

BUGS = {"lua": planted_bugs.LUA, "bzip2": planted_bugs.BZIP2}
BZIP2_FILES = "blocksort huffman crctable randtable compress decompress bzlib bzip2"


def _inputs():
    generator = random.Random(1)
    words = ["shadow", "stack", "of", "the", "thread", "returns", "to", "its", "caller"]
    text = " ".join(generator.choices(words, k=2100)).encode()[:10200]
    return {
        "empty": b"",
        "digits": "".join(generator.choices("0123456789", k=380)).encode(),
        "text": text[:398] + b"\n",
        "statements": b"count = 12345 + 678;\n" * 400,
        "noise": generator.randbytes(10400),
        "short_noise": generator.randbytes(1200),
        "text.bz2": bz2.compress(text, 1),
        "zeros.bz2": bz2.compress(bytes(10200), 1),
    }


def _apply(edit, folder, number=None):
    path = folder / edit.file
    text = path.read_text(encoding="latin-1")
    start = text.index(edit.old, text.index(edit.after))
    new = re.sub(r"\bBUG\(", f"PLANTED({number}, ", edit.new)
    new = new.replace("SELECTED", f"planted_bug == {number}").replace("@", edit.old)
    path.write_text(text[:start] + new + text[start + len(edit.old) :], encoding="latin-1")


def _plant(program, folder):
    """The C files of a copy of the source, with the bugs in it."""
    source = sources.lua() if program == "lua" else sources.bzip2()
    folder.mkdir()
    for path in source.glob("*.[ch]"):
        shutil.copy(path, folder)
    for number, bug in enumerate(BUGS[program]):
        for edit in bug.edits:
            _apply(edit, folder, number)
    if program == "lua":
        return sorted(path for path in folder.glob("*.c") if path.name != "luac.c")
    for edit in planted_bugs.BZIP2_DUMPS_CORE:
        _apply(edit, folder)
    return [folder / f"{name}.c" for name in BZIP2_FILES.split()]


def compile_files(program, folder, *, hardened, software):
    """The program's object files, in `folder`."""
    files = _plant(program, folder / "source")
    flags = [*FLAGS, *(HARDENING if hardened else NO_HARDENING)]
    gcc = [*[SHSTK_CC] * software, need("gcc")]
    own = ["-DLUA_USE_POSIX", "-include", PROGRAMS / "bt" / "planted.h"]

    def compile_one(path):
        run(*gcc, *flags, *own, "-c", path, "-o", path.with_suffix(".o"))
        return path.with_suffix(".o")

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(compile_one, files))


def build(program, folder, *, hardened, software):
    objects = compile_files(program, folder, hardened=hardened, software=software)
    return link(program, objects, folder, hardened=hardened, software=software)


def link(program, objects, folder, *, hardened, software):
    """Leaves the program, and its inputs, in `folder`/run."""
    flags = [*FLAGS, *(HARDENING if hardened else NO_HARDENING)]
    place = folder / "run"
    place.mkdir()
    recorder = compile_program("bt/planted.c", folder / "recorder.o", *flags, "-c")
    run(
        *[SHSTK_CC] * software,
        need("gcc"),
        *flags,
        recorder,
        *objects,
        "-lm",
        "-o",
        place / program,
    )
    for name, data in _inputs().items():
        (place / name).write_bytes(data)
    for bug in BUGS["lua"] if program == "lua" else ():
        (place / f"{bug.name}.lua").write_text(bug.trigger)
    return place


def _arguments(program, bug):
    trigger = f"{bug.name}.lua" if program == "lua" else bug.trigger
    return f"{trigger} <{bug.stdin} >/dev/null 2>{bug.name}.errors"


def _variables(number, bug):
    return f"PLANTED_BUG={number}", f"PLANTED_TRUTH={bug.name}.truth"


def crash_on(machine, program, folder):
    """With a hardware shadow stack."""
    lines = [f"ulimit -s {STACK_KIB}"]
    for number, bug in enumerate(BUGS[program]):
        launcher = shlex.join([*_variables(number, bug), str(BUILD / "shstk-run")])
        lines += [f"{launcher} ./{program} {_arguments(program, bug)}", f"mv core {bug.name}.core"]
    machine.run("\n".join(lines), cwd=folder)


def crash_here(program, folder):
    """Under GDB, which saves the cores whatever this machine's core_pattern is."""
    command = [need("gdb"), "-nx", "-batch", "--readnever", "-iex", "set auto-solib-add off"]
    for number, bug in enumerate(BUGS[program]):
        steps = [f"set environment {variable}" for variable in _variables(number, bug)]
        steps += [f"run {_arguments(program, bug)}", f"gcore {bug.name}.core", "kill"]
        command += [word for step in steps for word in ("-ex", step)]
    script = f"ulimit -s {STACK_KIB}; exec {shlex.join([*command, program])}"
    run("sh", "-c", script, cwd=folder, status=None, env={**os.environ, "SHELL": "/bin/sh"})

"""Real programs with bugs planted in them, and cores of each bug.

A program is built once with all of its bugs, and an environment variable selects one.
"""

import bz2
import os
import random
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor

from support import planted_bugs, planted_held_out, planted_images
from support.compilers import SHSTK_CC
from support.native_cores import kernel_leaves_cores
from support.tools import BUILD, PROGRAMS, compile_program, need, run

# What dpkg-buildflags adds on Debian 12.
HARDENING = ["-fstack-protector-strong", "-D_FORTIFY_SOURCE=2", "-Wl,-z,relro"]
NO_HARDENING = ["-fno-stack-protector", "-U_FORTIFY_SOURCE"]
# Without the last, GCC would cut a loop short at the end of its array.
FLAGS = ["-g", "-O2", "-w", "-fno-aggressive-loop-optimizations"]
STACK_KIB = 512

TUNING = {
    "lua": planted_bugs.LUA,
    "bzip2": planted_bugs.BZIP2,
    "jhead": planted_images.JHEAD,
    "libpng": planted_images.LIBPNG,
}
HELD_OUT = {"tree": planted_held_out.TREE, "figlet": planted_held_out.FIGLET}
ALL = TUNING | HELD_OUT
# The bugs that all call the recorder, so that their true chains are known.
BUGS = {name: ALL[name].bugs for name in ("lua", "bzip2")}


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


def plant(program, folder):
    """The C files of a copy of the source, with the bugs in it."""
    described = ALL[program]
    folder.mkdir()
    for path in described.source().glob("*.[ch]"):
        shutil.copy(path, folder)
    for old, new in described.renamed.items():
        shutil.copy(described.source() / old, folder / new)
    for number, bug in enumerate(described.bugs):
        for edit in bug.edits:
            edit.apply(folder, number)
    for edit in described.edits:
        edit.apply(folder)
    return sorted(p for p in folder.glob("*.c") if p.name not in described.left_out.split())


def compiler(*, hardened, software):
    flags = [*FLAGS, *(HARDENING if hardened else NO_HARDENING)]
    return [*[SHSTK_CC] * software, need("gcc"), *flags]


def compile_with(command, program, files, folder):
    """The object files, in `folder`."""
    own = [*ALL[program].flags, "-include", PROGRAMS / "bt" / "planted.h"]

    def compile_one(path):
        run(*command, *own, "-c", path, "-o", folder / f"{path.stem}.o")
        return folder / f"{path.stem}.o"

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(compile_one, files))


def link_with(command, program, objects, place):
    """Leaves the program, and its inputs, in `place`."""
    described = ALL[program]
    recorder = compile_program("bt/planted.c", place / "recorder.o", *FLAGS, "-c")
    run(*command, recorder, *objects, *described.flags, "-lm", "-o", place / program)
    for name, data in (_inputs() | described.inputs()).items():
        (place / name).write_bytes(data)
    for bug in described.bugs if described.runs_scripts else ():
        (place / f"{bug.name}.script").write_text(bug.trigger)
    return place


def compile_files(program, folder, *, hardened, software):
    """The program's object files, in `folder`, with calls of the recorder."""
    command = [*compiler(hardened=hardened, software=software), "-DPLANTED_RECORDS"]
    return compile_with(command, program, plant(program, folder / "source"), folder)


def build(program, folder, *, hardened, software):
    objects = compile_files(program, folder, hardened=hardened, software=software)
    return link(program, objects, folder, hardened=hardened, software=software)


def link(program, objects, folder, *, hardened, software):
    """Leaves the program, and its inputs, in `folder`/run."""
    (folder / "run").mkdir()
    command = compiler(hardened=hardened, software=software)
    return link_with(command, program, objects, folder / "run")


def _arguments(program, bug):
    trigger = f"{bug.name}.script" if ALL[program].runs_scripts else bug.trigger
    return f"{trigger} <{bug.stdin} >/dev/null 2>{bug.name}.errors"


def _variables(program, bug):
    number = ALL[program].bugs.index(bug)
    return f"PLANTED_BUG={number}", f"PLANTED_TRUTH={bug.name}.truth", *ALL[program].environment


def command_line(program, bug):
    """What runs into the bug, in the program's folder."""
    return f"{shlex.join(_variables(program, bug))} ./{program} {_arguments(program, bug)}"


def crash_on(machine, program, folder):
    """With a hardware shadow stack."""
    lines = [f"ulimit -s {STACK_KIB}"]
    for bug in ALL[program].bugs:
        launcher = shlex.join([*_variables(program, bug), str(BUILD / "shstk-run")])
        lines += [f"{launcher} ./{program} {_arguments(program, bug)}", f"mv core {bug.name}.core"]
    machine.run("\n".join(lines), cwd=folder)


def crash_here(program, folder):
    """Under GDB, which saves the cores whatever this machine's core_pattern is."""
    command = [need("gdb"), "-nx", "-batch", "--readnever", "-iex", "set auto-solib-add off"]
    for bug in ALL[program].bugs:
        steps = [f"set environment {variable}" for variable in _variables(program, bug)]
        steps += [f"run {_arguments(program, bug)}", f"gcore {bug.name}.core", "kill"]
        command += [word for step in steps for word in ("-ex", step)]
    script = f"ulimit -s {STACK_KIB}; exec {shlex.join([*command, program])}"
    run("sh", "-c", script, cwd=folder, status=None, env={**os.environ, "SHELL": "/bin/sh"})


def run_bug(program, bug, folder, setup=""):
    """Runs into one bug after the shell commands `setup`, with little in the environment."""
    variables = shlex.join(_variables(program, bug))
    script = f"ulimit -t 10; {setup} exec env {variables} ./{program} "
    environment = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    run("sh", "-c", script + _arguments(program, bug), cwd=folder, status=None, env=environment)


def crash_quickly(program, folder):
    """Takes the kernel's cores where it leaves any. A run that does not crash leaves no core."""
    if not kernel_leaves_cores():
        crash_here(program, folder)
        return
    for bug in ALL[program].bugs:
        run_bug(program, bug, folder, f"ulimit -c unlimited; ulimit -s {STACK_KIB};")
        if (folder / "core").exists():
            (folder / "core").rename(folder / f"{bug.name}.core")

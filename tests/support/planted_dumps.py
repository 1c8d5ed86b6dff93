"""Breakpad's minidumps of the bugs that are planted in real programs, each beside its core."""

import shlex
from pathlib import Path

from support import breakpad, planted
from support.runtime import pkg_config
from support.tools import compile_program


def build(program: str, folder: Path, kind: str) -> Path:
    """`kind` is that of the shadow stack, or "none". Returns the folder that holds the program."""
    options = {"hardened": False, "software": kind == "software"}
    objects = planted.compile_files(program, folder, **options)
    stop = compile_program("minidump/stop_early.c", folder / "stop_early.o", "-O2", "-c")
    objects += [stop, "-Wl,--wrap=planted_record", *breakpad.link_flags()]
    if kind == "hardware":
        objects += ["-Wl,--no-as-needed", *pkg_config("--libs", "shstk")]
    return planted.link(program, objects, folder, **options)


def crash(machine, program: str, folder: Path, bugs: list, **variables: str) -> None:
    """Leaves BUG.dmp and BUG.core, for each bug that makes the program crash."""
    lines = [f"ulimit -c unlimited; ulimit -s {planted.STACK_KIB}"]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    for bug in bugs:
        lines += [
            f"MINIDUMP={bug.name}.dmp {planted.command_line(program, bug)}",
            f"if [ -e core ]; then mv core {bug.name}.core; else rm {bug.name}.dmp; fi",
        ]
    machine.run("\n".join(lines), cwd=folder)

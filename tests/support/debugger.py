"""Batch GDB with the extension loaded."""

import shlex

from support.tools import ROOT, run

EXTENSION = ROOT / "gdb" / "shstk-gdb.py"
MARK = "@@@"


def gdb_arguments(gdb, commands, *arguments, before=()):
    """Each command's output follows a mark. libc's debug file is left out, to save time."""
    words = [
        gdb,
        "-nx",
        "-batch",
        "-iex",
        "set debug-file-directory",
        "-iex",
        f"source {EXTENSION}",
    ]
    for command in before:
        words += ["-iex", command]
    for command in commands:
        words += ["-ex", f"echo {MARK}\\n", "-ex", command]
    return [*map(str, words), *map(str, arguments)]


def sections(output):
    """What GDB printed on starting, and then for each command."""
    assert "Traceback" not in output, output
    assert "Python Exception" not in output, output
    return output.split(f"{MARK}\n")


def debug(gdb, commands, *arguments, **options):
    command = shlex.join(gdb_arguments(gdb, commands, *arguments, **options))
    return sections(run("sh", "-c", f"exec {command} 2>&1", status=None, errors="replace").stdout)


def debug_on(machine, folder, gdb, commands, *arguments, **options):
    """The same where there is a hardware shadow stack."""
    before = ["set startup-with-shell off", *options.pop("before", ())]
    command = shlex.join(gdb_arguments(gdb, commands, *arguments, before=before, **options))
    return sections(machine.run(f"{command} 2>&1", cwd=folder).stdout)

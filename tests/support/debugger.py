"""Batch GDB with the extension loaded."""

import functools
import os
import re
import shlex
import shutil

from support.tools import BUILD, READERS, ROOT, compile_program, run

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


@functools.cache
def _with_other_readers():
    """Words that make GDB load the library from READERS, after ASan's if it needs that."""
    if READERS == BUILD:
        return []
    preload = re.findall(r"libasan\S* => (\S+)", run("ldd", READERS / "libshstk-trace.so").stdout)
    if preload:
        first = READERS / f"asan-first-{os.environ.get('PYTEST_XDIST_WORKER')}.so"
        compile_program("bt/start_asan_first.c", first, "-shared", "-fPIC", "-Wl,-z,initfirst")
        preload.append(str(first))
    # GDB and Python leak by design. tests/bt looks for the library's leaks.
    options = "ASAN_OPTIONS=detect_leaks=0:abort_on_error=1"
    return ["env", f"SHSTK_BUILD={READERS}", f"LD_PRELOAD={' '.join(preload)}", options]


def sections(output):
    """What GDB printed on starting, and then for each command."""
    assert "Traceback" not in output, output
    assert "Python Exception" not in output, output
    assert not re.search("Sanitizer|runtime error:", output), output
    # The recorded programs are cached, and so may be older than a new checkout of their sources.
    output = output.replace("warning: Source file is more recent than executable.\n", "")
    return output.split(f"{MARK}\n")


def bt_names(shown):
    return re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+|\?\?) \(", shown, re.M)


def debug(gdb, commands, *arguments, before=()):
    launcher = _with_other_readers()
    before = [*["unset environment LD_PRELOAD"] * bool(launcher), *before]
    command = shlex.join(launcher + gdb_arguments(gdb, commands, *arguments, before=before))
    return sections(run("sh", "-c", f"exec {command} 2>&1", status=None, errors="replace").stdout)


def debug_on(machine, folder, gdb, commands, *arguments, **options):
    """The same where there is a hardware shadow stack."""
    gdb = "gdb" if gdb == shutil.which("gdb") else gdb  # A guest for Arm has its own.
    before = ["set startup-with-shell off", *options.pop("before", ())]
    command = shlex.join(gdb_arguments(gdb, commands, *arguments, before=before, **options))
    return sections(machine.run(f"{command} 2>&1", cwd=folder).stdout)

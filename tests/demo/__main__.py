"""Smash a stack, and show GDB's backtrace and then ours."""

import argparse
import contextlib
import os
import resource
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from support import cross
from vm.cache import Unavailable
from vm.emulator import GuestDied
from vm.machine import Guest, Native, has_shadow_stack
from vm.project import BUILD, CROSS, HOST_BUILD, ROOT, project_files

GDB = ["gdb", "-q", "-nx", "-batch", "-iex", "set debuginfod enabled off"]
GDB += ["-iex", "set print thread-events off"]
LAUNCHER = [str(BUILD / "shstk-run"), "--no-report"]
ENOUGH_FOR_A_CORE = 1 << 30


def heading(text):
    bold = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    print(f"\n\033[1m== {text}\033[m" if bold else f"\n== {text}", flush=True)


def show(shown, command, folder):
    """Run a command, under the shorter form that a user would type."""
    print(f"$ {shown}", flush=True)
    subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, check=True)


def build(folder, software):
    shutil.copy(Path(__file__).with_name("overflow.c"), folder)
    command = ["gcc", "-g", "-fno-stack-protector", "overflow.c", "-o", "overflow"]
    if software:
        show(shlex.join(["shstk-cc", *command]), [BUILD / "shstk-cc", *command], folder)
    else:
        show(shlex.join(command), command, folder)


def cores_land_in_working_folder():
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    ceiling = resource.getrlimit(resource.RLIMIT_CORE)[1]
    allowed = ceiling == resource.RLIM_INFINITY or ceiling >= ENOUGH_FOR_A_CORE
    return allowed and pattern and pattern[0] not in "|@" and "/" not in pattern


def crash(machine, wrapper, folder):
    """Whether the crash left a core, which is then named "core"."""
    before = set(folder.iterdir())
    command = shlex.join([*wrapper, "./overflow"])
    print(f"$ {command.replace(f'{BUILD}/', '')}")
    print(machine.run(command, cwd=folder).stderr, end="")
    return any(path.rename(folder / "core") for path in set(folder.iterdir()) - before)


def read_core(folder):
    heading("Before: GDB follows the smashed stack")
    quiet_load = ["-ex", "python gdb.execute('core-file core', to_string=True)"]
    show("gdb -batch -ex bt overflow core", [*GDB, *quiet_load, "-ex", "bt", "overflow"], folder)
    heading("After: shstk-bt reads the shadow stack")
    show("shstk-bt core", [HOST_BUILD / "shstk-bt", "core"], folder)
    print(f"\nThe program and its core are in {os.path.relpath(folder)}.")


def debug_live(wrapper, folder):
    print("This machine keeps no core in the working folder, so the program runs under GDB.")
    gdb = [*GDB, "-ex", f"set exec-wrapper {shlex.join(wrapper)}"] if wrapper else GDB
    heading("Before: GDB follows the smashed stack")
    steps = ["-ex", "run", "-ex", "bt", "overflow"]
    show(f"gdb -batch {shlex.join(steps)}", [*gdb, *steps], folder)
    heading("After: info shstk-bt reads the shadow stack")
    extension = ["-x", ROOT / "gdb" / "shstk-gdb.py"]
    steps = ["-ex", "run", "-ex", "info shstk-bt", "overflow"]
    show(f"gdb -batch -x shstk-gdb.py {shlex.join(steps)}", [*gdb, *extension, *steps], folder)


def on_this_machine(folder):
    hardware = has_shadow_stack()
    if hardware:
        heading("Using this CPU's hardware shadow stack")
    else:
        heading("This machine has no hardware shadow stack: using the software one")
        print("(make demo-vm shows the hardware one, on an emulated CPU.)")
    build(folder, software=not hardware)
    wrapper = LAUNCHER if hardware else []
    if cores_land_in_working_folder() and crash(Native(), wrapper, folder):
        read_core(folder)
    else:
        debug_live(wrapper, folder)


def in_the_guest(folder):
    heading("Using the hardware shadow stack of an emulated CPU")
    if CROSS:
        cross.put_tools_on_path()
    build(folder, software=False)
    with contextlib.closing(Guest(project_files())) as guest:
        guest.boot()
        if not crash(guest, LAUNCHER, folder):
            sys.exit("demo: the program left no core in the guest")
    read_core(folder)


def main():
    parser = argparse.ArgumentParser(prog="demo", description=__doc__)
    parser.add_argument("--vm", action="store_true", help="crash on an emulated CPU")
    parser.add_argument("--folder", type=Path, default=BUILD / "demo", help="where to work")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "core").unlink(missing_ok=True)
    os.environ["DEBUGINFOD_URLS"] = ""
    try:
        (in_the_guest if options.vm or CROSS else on_this_machine)(folder)
    except Unavailable as prerequisite:
        sys.exit(f"demo: needs {prerequisite}")
    except (GuestDied, subprocess.SubprocessError) as error:
        sys.exit(f"demo: {error}")


main()

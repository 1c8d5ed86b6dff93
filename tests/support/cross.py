"""Makes this machine pass for an AArch64 one, so that a test need not know where it runs.

The usual names of the compilers, binutils and GDB lead to the cross tools. A program for Arm runs
under qemu-user, or in a guest where that would not be faithful. Neither gives it a shadow stack.
"""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from vm import arm_downloads
from vm.cache import cached, fingerprint, tool
from vm.project import BUILD, ROOT, TRIPLET

GNU_TOOLS = """
    addr2line ar c++filt dwp g++ g++-12 gcc gcc-12 gcc-ar gcc-ranlib nm objcopy objdump ranlib
    readelf strip
""".split()  # noqa: SIM905
# Each name, and the program that it stands for.
ALIASES = {name: f"{TRIPLET}-{name}" for name in GNU_TOOLS} | {
    "cc": f"{TRIPLET}-gcc",
    "c++": f"{TRIPLET}-g++",
    f"{TRIPLET}-ld.lld": "ld.lld",
    f"{TRIPLET}-ld.mold": "ld.mold",
}
CLANGS = [f"{name}{version}" for name in ("clang", "clang++") for version in ("", "-14", "-19")]

# These start another program. qemu-user can go after one of the first kind, but follows no exec.
PLAIN_STARTERS = {"env", "prlimit"}
OTHER_STARTERS = {"bash", "setarch", "setpriv", "sh", "strace", "timeout", "unshare"}
QEMU_USER_CPU = "max,pauth-impdef=on"
QEMU_USER_EPITAPH = r"qemu: uncaught target signal .*\n"
# These would act on qemu-user itself.
LOADER_VARIABLE = re.compile(r"LD_\w+|GLIBC_TUNABLES")

HOST_PATH = os.environ.setdefault("SHSTK_HOST_PATH", os.environ["PATH"])


def put_tools_on_path():
    tool(f"{TRIPLET}-gcc", "tests/setup cross installs it")
    # The loader knows its libraries by the guest's short names, which lead nowhere here.
    search = f"set solib-search-path {arm_downloads.sysroot()}/usr/lib/{TRIPLET}"
    commands = {name: [program] for name, program in ALIASES.items()}
    commands |= {name: [name, f"--target={TRIPLET}"] for name in CLANGS}
    commands["gdb"] = ["gdb-multiarch", "-iex", search]
    found = {
        name: [path, *options]
        for name, (program, *options) in commands.items()
        if (path := shutil.which(program, path=HOST_PATH))
    }

    def make(folder):
        folder.mkdir()
        for name, command in found.items():
            if len(command) == 1:
                (folder / name).symlink_to(command[0])
            else:
                (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
                (folder / name).chmod(0o755)

    folder = cached(f"arm64-tools-{fingerprint(found)}", "Linking the cross tools", make)
    os.environ["PATH"] = f"{folder}:{HOST_PATH}"


def _is_arm_program(path):
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path) and os.access(path, os.X_OK):
            with open(path, "rb") as file:
                header = file.read(20)
            return header.startswith(b"\x7fELF") and header.endswith(b"\xb7\0")
    return False


class Runner:
    """Stands in for subprocess.run. tests/conftest.py tells it of the test that is under way."""

    def __init__(self):
        self.get_guest = None
        self.needs_kernel = False
        self.folder = None

    def __call__(self, command, **options):
        words = list(map(os.fsdecode, command))
        cwd = Path(options.get("cwd") or os.curdir).absolute()
        programs = [at for at, word in enumerate(words) if _is_arm_program(cwd / word)]
        starter = os.path.basename(words[0])
        if not programs or (programs[0] and starter not in PLAIN_STARTERS | OTHER_STARTERS):
            return subprocess.run(command, check=False, **options)
        at = programs[0]
        if self.needs_kernel or starter in OTHER_STARTERS or words[at].endswith("shstk-run"):
            return self._in_guest([starter, *words[1:]] if at else words, cwd, **options)
        return _under_qemu_user(words[:at], words[at:], **options)

    def _in_guest(self, words, here, *, env=None, input="", text, timeout, **_):
        """What it writes comes back from its working folder, or else from the test's tmp_path."""
        given = [here / word for word in words if os.path.isfile(here / word)]
        given = [path for path in given if not path.is_relative_to("/usr")]  # It has its own.
        # A program's own libraries lie beside it.
        files = [path.parent if _is_arm_program(path) else path for path in given]
        files = [path for path in files if path != BUILD]
        changed = {name: value for name, value in (env or {}).items() if os.getenv(name) != value}
        settings = [f"{name}={value}" for name, value in changed.items()]
        with tempfile.TemporaryDirectory(prefix="shstk-") as scratch:
            stdin = Path(scratch, "stdin")
            stdin.write_bytes(input.encode() if isinstance(input, str) else input)
            folder = (self.folder or scratch) if here.is_relative_to(ROOT) else here
            script = f"ulimit -Sc 0; exec env {shlex.join([*settings, *words])} <{stdin}"
            result = self.get_guest().run(script, folder, timeout, [*files, stdin])
        if result.returncode - 128 in signal.valid_signals():
            result.returncode = 128 - result.returncode
        if not text:
            result.stdout, result.stderr = result.stdout.encode(), result.stderr.encode()
        return result


def _under_qemu_user(starter, command, *, env=None, **options):
    emulator = [tool("qemu-aarch64", "Debian package qemu-user"), "-cpu", QEMU_USER_CPU]
    emulator += ["-L", arm_downloads.sysroot()]
    env = dict(os.environ if env is None else env)
    for name in list(filter(LOADER_VARIABLE.fullmatch, env)):
        emulator += ["-E", f"{name}={env.pop(name)}"]
    # It would write a core of its own making.
    no_core = [tool("prlimit", "Debian package util-linux"), "--core=0"]
    words = [*starter, *no_core, *emulator, *command]
    result = subprocess.run(words, env=env, check=False, **options)
    if isinstance(result.stderr, str):
        result.stderr = re.sub(QEMU_USER_EPITAPH, "", result.stderr)
    return result


run = Runner()

"""The compilers that shstk-cc is tried with, and how to tell what a build through it made."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.tools import ARCH, BUILD, CROSS, READERS, compile_program, missing, need, run
from vm import downloads
from vm.cache import Unavailable

SHSTK_CC = BUILD / "shstk-cc"
COMPILERS = ["gcc-12", *["gcc-14"] * (ARCH == "x86_64"), "clang-14", "clang-19"]
NEEDS_GCC_HOOKS = pytest.mark.only("x86_64", reason="GCC has no hooks on AArch64")
# The kinds of instrumentation, in the words of shstk-run.
INLINE, GCC_HOOKS, CLANG_HOOKS = "shstk-cc's inline code", "GCC's hooks", "Clang's hooks"
# `make test` must not pass its own settings on to the builds that it tests.
_OUTER_SETTINGS = re.compile(r"MAKE\w*|MFLAGS|CC|CXX|(C|CPP|CXX|LD)FLAGS|SHSTK_CC|CCACHE_\w+")


@dataclass(frozen=True)
class Compiler:
    c: str
    cxx: str

    def variables(self, launchers="shstk-cc"):
        """The one change that adopts shstk-cc."""
        return {"CC": f"{launchers} {self.c}".strip(), "CXX": f"{launchers} {self.cxx}".strip()}


def with_gcc_hooks(*values):
    """Parameters of a test that stand for a build with GCC's hooks."""
    return pytest.param(*values, marks=NEEDS_GCC_HOOKS)


def compiler(name):
    """The paths of a compiler's drivers. The test is skipped if they cannot be had."""
    if name != "gcc-14":
        return Compiler(need(name), need(name.replace("gcc", "g++").replace("clang", "clang++")))
    try:
        folder = downloads.gcc14()
    except Unavailable as prerequisite:
        missing(prerequisite)
    return Compiler(str(folder / "gcc"), str(folder / "g++"))


def build_environment(**variables):
    """That of a user who has shstk-cc on PATH, and sets these variables."""
    kept = {name: text for name, text in os.environ.items() if not _OUTER_SETTINGS.fullmatch(name)}
    return kept | {"PATH": f"{BUILD}:{os.environ['PATH']}"} | variables


def assignments(variables):
    return [f"{name}={text}" for name, text in variables.items()]


def debian_flags(options="hardening=+all"):
    """The variables that a Debian package is built with."""
    environment = build_environment(DEB_BUILD_MAINT_OPTIONS=options)
    if CROSS:
        environment["DEB_HOST_ARCH"] = "arm64"
    lines = run(need("dpkg-buildflags"), "--dump", env=environment).stdout.splitlines()
    flags = dict(line.split("=", 1) for line in lines)
    return {name: flags[name] for name in ("CFLAGS", "CPPFLAGS", "CXXFLAGS", "LDFLAGS")}


def instrumentation(program, status=0):
    """What shstk-run finds in a program and its libraries: the kinds, by each file's name."""
    report = run(BUILD / "shstk-run", "--check=software", program, status=status).stdout
    return {
        Path(path).name: {kind for kind in (INLINE, GCC_HOOKS, CLANG_HOOKS) if kind in found}
        for path, found in re.findall(r"^ok +instrumented +(.*?):(.*)", report, re.MULTILINE)
    }


def symbolized(log):
    return run(READERS / "shstk-symbolize", "--hide-modules", input=log).stdout


def audited(folder, *command, preload="", **options):
    """Run a command, and return how many of its traces were held to libgcc's unwinder.

    Every function of the modules under `folder` must be on the shadow stack, and no other.
    """
    with tempfile.TemporaryDirectory() as scratch:
        library, log = Path(scratch, "audit.so"), Path(scratch, "log")
        runtime = [BUILD / "libshstk.so", f"-Wl,-rpath,{BUILD}"]
        compile_program("cc/project/audit.c", library, "-O2", "-shared", "-fPIC", *runtime)
        os.chown(scratch, options.get("user", -1), -1)
        settings = {"AUDIT_FOLDER": f"{folder}/", "AUDIT_LOG": log}
        settings["LD_PRELOAD"] = f"{library} {preload}"
        result = run(*command, env=os.environ | settings, status=None, **options)
        assert result.returncode == 0, symbolized(result.stderr)
        return sum(map(int, log.read_text().split()))

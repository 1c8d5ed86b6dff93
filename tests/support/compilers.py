"""The compilers that shstk-cc is tried with, and how to tell what a build through it made."""

import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.tools import ARCH, BUILD, CROSS, PROGRAMS, READERS, compile_program, missing, need, run
from vm import downloads
from vm.cache import Unavailable

SHSTK_CC = BUILD / "shstk-cc"
# This gives count_entries(). A capture would find a caller whether it has an entry or not.
INCLUDE_ENTRIES = f'#include "{PROGRAMS}/entries.h"'
COMPILERS = ["gcc-12", *["gcc-14"] * (ARCH == "x86_64"), "clang-14", "clang-19"]
# `make test` must not pass its own settings on to the builds that it tests.
_OUTER_SETTINGS = re.compile(r"MAKE\w*|MFLAGS|CC|CXX|(C|CPP|CXX|LD)FLAGS|SHSTK_CC_\w+|CCACHE_\w+")


@dataclass(frozen=True)
class Compiler:
    c: str
    cxx: str

    def variables(self, launchers="shstk-cc"):
        """The one change that adopts shstk-cc."""
        return {"CC": f"{launchers} {self.c}".strip(), "CXX": f"{launchers} {self.cxx}".strip()}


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


def coverage_report(program, status=0):
    return run(BUILD / "shstk-run", "--check=software", program, status=status).stdout


def instrumentation(program, status=0):
    """The names of the files, among a program and its libraries, that shstk-run finds covered."""
    paths = re.findall(r"^ok +instrumented +(.*?):", coverage_report(program, status), re.M)
    return {Path(path).name for path in paths}


def left_out(program):
    """How many functions shstk-cc compiled and left as they were, by the reason."""
    found = re.findall(r"^ +(\d+) left out: (?!start-up)(.*)", coverage_report(program), re.M)
    return {reason: int(count) for count, reason in found}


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


def written(folder, **texts):
    """Write each text to the file NAME.c, or to NAME.cc for a name that ends in _cc."""
    paths = [
        folder / (name.replace("_cc", ".cc") if "_cc" in name else f"{name}.c") for name in texts
    ]
    for path, text in zip(paths, texts.values(), strict=True):
        path.write_text(text)
    return paths


def same_as_plain(folder, cc, *arguments, covered=True):
    """Build plain, and by shstk-cc in its test mode. Both builds and programs must do the same.

    Returns what they print. If `covered`, shstk-cc may leave no function out.
    """
    plain = run(need(cc), *arguments, "-o", "plain", cwd=folder)
    environment = build_environment(SHSTK_CC_TRASH="1")
    ours = run(SHSTK_CC, need(cc), *arguments, "-o", "ours", cwd=folder, env=environment)
    assert ours.stderr == plain.stderr
    output = run(folder / "plain").stdout
    assert run(folder / "ours").stdout == output
    assert not covered or left_out(folder / "ours").keys() <= {"naked, or a thunk"}
    return output

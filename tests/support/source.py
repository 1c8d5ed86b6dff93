"""The source tree as a user gets it."""

import shutil

from support.tools import ROOT, need, run

TOP_LEVEL = [
    "CHANGELOG.md",
    "Makefile",
    "pyproject.toml",
    ".gitignore",
    ".clang-format",
    ".clang-tidy",
]
FOLDERS = [".ci", "common", "coredump", "debian", "docs", "gdb", "runtime", "symbolize", "tests"]
MAIN_JOB = [ROOT / "tests" / "install" / "main_job.sh", ROOT / "tests" / "demo" / "overflow.c"]

# Nothing of the make that runs the tests may reach a user's.
CLEAN = {"PATH": "/usr/bin:/bin:/usr/sbin", "LANG": "C.UTF-8"}


def clone(folder):
    """A clone, by URL, of a new repository that holds the working tree as it stands."""
    origin = folder / "origin"
    for name in FOLDERS:
        shutil.copytree(ROOT / name, origin / name, symlinks=True)
    for name in [*TOP_LEVEL, *ROOT.glob("*.md")]:
        shutil.copy(ROOT / name, origin)
    git = [need("git"), "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in [["init"], ["add", "."], ["commit", "-m", "All of it"]]:
        run(*git, *command, cwd=origin, env=CLEAN)
    run(*git, "clone", origin.as_uri(), folder / "checkout", env=CLEAN)
    shutil.rmtree(origin)
    return folder / "checkout"


def make(folder, *arguments):
    return run("make", "-j4", "-C", folder, *arguments, env=CLEAN, timeout=1200).stdout

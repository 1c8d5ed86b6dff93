"""Downloads and disk images, made once and shared by every checkout of this user."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "shstk"


class Unavailable(Exception):
    """A prerequisite is missing. The message names it."""


def tool(name, package):
    """The path of a program. Those in sbin count too, though a user's PATH leaves them out."""
    path = shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")
    if not path:
        raise Unavailable(f"{name} ({package})")
    return path


def call(*command, **options):
    """Run one step of a set-up and return its output."""
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False, **options
    )
    if result.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


@contextlib.contextmanager
def progress(what):
    """Announce a slow step, and then how long it took."""
    start = time.monotonic()
    print(f"{what} ...", end="", file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print(f" {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)


def fingerprint(*values):
    """A short name for whatever is made from these."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


@contextlib.contextmanager
def making(folder):
    """Wait until no other process is making this folder, and keep the others waiting."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name, what, make):
    """The cache's folder `name`, which `make(folder)` creates if it is not whole yet.

    The folder is made in its final place, since conda environments cannot be moved. A stamp says
    that it is whole, and its time says when it was last used.
    """
    folder = CACHE / name
    stamp = CACHE / f"{name}.done"
    with making(folder):
        if not (stamp.exists() and folder.exists()):
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            with progress(what):
                make(folder)
        stamp.touch()
    return folder


def prune(pattern, keep):
    """Remove all but the `keep` most recently used folders whose names match."""
    with contextlib.suppress(FileNotFoundError):  # Another process is pruning too.
        stamps = sorted(CACHE.glob(f"{pattern}.done"), key=lambda path: -path.stat().st_mtime)
        for stamp in stamps[keep:]:
            stamp.unlink()
            shutil.rmtree(stamp.with_suffix(""))
            stamp.with_suffix(".lock").unlink()

"""Which architecture is under test, and the parts of this project that every job can use."""

import os
import platform
from pathlib import Path

ARCH = os.environ.get("SHSTK_ARCH") or platform.machine()
CROSS = platform.machine() != ARCH
if CROSS and ARCH != "aarch64":
    raise SystemExit(f"{ARCH} cannot be tested on {platform.machine()}; only aarch64 can")
TRIPLET = f"{ARCH}-linux-gnu"
LOADER = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}[ARCH]

ROOT = Path(__file__).resolve().parents[2]
HOST_BUILD = Path(os.environ.get("SHSTK_BUILD", ROOT / "build"))
BUILD = HOST_BUILD / ARCH if CROSS else HOST_BUILD


def project_files():
    built = [path for path in BUILD.glob("*") if not path.is_dir() and path.suffix != ".a"]
    return [*built, ROOT / "gdb", ROOT / "coredump" / "python", ROOT / "coredump" / "include"]

"""The parts of this project that every job can use."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SHSTK_BUILD", ROOT / "build"))


def project_files():
    built = [path for path in BUILD.glob("*") if not path.is_dir() and path.suffix != ".a"]
    return [*built, ROOT / "gdb", ROOT / "coredump" / "python"]

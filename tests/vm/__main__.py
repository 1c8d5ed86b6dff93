"""Run a shell script in a guest with a hardware shadow stack. See docs/testing.md.

The guest has this machine's architecture, or with SHSTK_ARCH=aarch64 that one.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from .cache import Unavailable
from .emulator import GuestDied
from .machine import TIMEOUT, Guest
from .project import ARCH, project_files


def main():
    parser = argparse.ArgumentParser(prog="tests/vm/run", description=__doc__)
    parser.add_argument("script", help="shell commands; - reads them from standard input")
    parser.add_argument("-C", dest="cwd", type=Path, help="folder to copy in, run in and copy back")
    parser.add_argument(
        "-f", dest="files", type=Path, action="append", default=[], help="also copy this in"
    )
    parser.add_argument("--timeout", type=float, default=TIMEOUT, metavar="SECONDS")
    parser.add_argument("--cpu", help="for aarch64: QEMU's model; neoverse-n1 has no shadow stack")
    options = parser.parse_args()
    if options.cpu and ARCH != "aarch64":
        parser.error("--cpu needs SHSTK_ARCH=aarch64")
    script = sys.stdin.read() if options.script == "-" else options.script
    guest = Guest(project_files(), **{"cpu": options.cpu} if options.cpu else {})
    try:
        with tempfile.TemporaryDirectory(prefix="shstk-") as empty:
            files = [path.absolute() for path in options.files]
            result = guest.run(script, options.cwd or empty, options.timeout, files)
    except (GuestDied, Unavailable, subprocess.TimeoutExpired) as error:
        cause = f"needs {error}" if isinstance(error, Unavailable) else error
        print(f"{parser.prog}: {cause}", file=sys.stderr)
        return 125
    finally:
        guest.close()
    sys.stdout.write(result.stdout)
    sys.stderr.write(result.stderr)
    return result.returncode


sys.exit(main())

"""Where the built programs are, and how tests compile and run things."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import cross
from vm import arm_downloads
from vm.project import ARCH, BUILD, CROSS, HOST_BUILD, LOADER, ROOT, TRIPLET

__all__ = [
    "ARCH",
    "BUILD",
    "CROSS",
    "LOADER",
    "PROGRAMS",
    "READERS",
    "ROOT",
    "TRIPLET",
    "compile_program",
    "host_tool",
    "libraries_of",
    "line_of",
    "missing",
    "need",
    "run",
    "system_libraries",
]

# BUILD is for the architecture under test, and READERS for this machine. Another build of the
# readers and unit tests may be tried on the same programs and cores.
READERS = Path(os.environ.get("SHSTK_READERS", HOST_BUILD))
PROGRAMS = ROOT / "tests" / "programs"
# What a test program needs in order to link the readers, libbfd aside.
READER_LIBRARIES = ["-lZydis", "-llz4", "-ldw", "-lelf", "-ldeflate", "-llzma", "-lz", "-lzstd"]

if CROSS:
    cross.put_tools_on_path()


def missing(prerequisite):
    """Skip for want of a named prerequisite. CI installs them all, so there it is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"needs {prerequisite}")
    pytest.skip(f"needs {prerequisite}")


def need(program):
    """The path of a program that the test cannot do without."""
    return shutil.which(program) or missing(program)


def host_tool(program):
    """As need(), for a compiler or the like whose work is for this machine whatever is tested."""
    return shutil.which(program, path=cross.HOST_PATH) or missing(program)


def system_libraries():
    """The folder, on this machine, of the libc and the loader that programs under test run on."""
    return (arm_downloads.sysroot() if CROSS else Path("/")) / "usr" / "lib" / TRIPLET


def run(*command, status=0, **options):
    """Run a command and capture its text. It must exit with `status`, unless that is None."""
    options = {"capture_output": True, "text": True, "timeout": 120, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = (cross.run if CROSS else subprocess.run)(command, **options)
    assert status in (None, result.returncode), (
        f"{command} exited with {result.returncode}\n{result.stdout}\n{result.stderr}"
    )
    return result


def compile_program(source, output, *flags, compiler=None, launcher=None):
    """Build a source file, named relative to tests/programs, with debug information."""
    source = PROGRAMS / source
    compiler = compiler or ("g++" if source.suffix == ".cc" else "gcc")
    common = ["-g", "-D_GNU_SOURCE", f"-I{ROOT / 'runtime/abi'}", f"-I{PROGRAMS}"]
    run(*filter(None, [launcher]), need(compiler), *common, source, *flags, "-o", output)
    return Path(output)


def libraries_of(program):
    """The files that the loader loads for it, the loader too."""
    listing = run(system_libraries() / LOADER, "--list", program).stdout
    paths = re.findall(r"(/\S+) \(0x", listing)
    in_root = {path: system_libraries() / os.path.basename(path) for path in paths}
    return [in_root[path] if CROSS and in_root[path].exists() else Path(path) for path in paths]


def line_of(source, marker):
    """The number of the one line in a test program that ends in `// @marker`."""
    lines = (PROGRAMS / source).read_text().splitlines()
    (number,) = (n for n, text in enumerate(lines, 1) if text.endswith(f"// @{marker}"))
    return number

"""Minidumps of tests/programs/minidump/reading.c, by each of the real writers."""

import os
from pathlib import Path

import pytest

from support import breakpad
from support.tools import PROGRAMS, compile_program, missing, need, run

FOLDER = PROGRAMS / "minidump"
CRASHPAD = Path("/usr/lib/chromium/chrome_crashpad_handler")
# Chromium and LLDB are installed only for this machine.
WRITERS = ["breakpad", *(pytest.param(w, marks=pytest.mark.native) for w in ("crashpad", "lldb"))]
WITH_HANDLERS = WRITERS[:2]


def build(folder, writer, *flags, launcher=None):
    """The program, and its library beside it."""
    folder.mkdir(exist_ok=True)
    flags = ["-O2", "-fno-stack-protector", "-pthread", *flags]
    shared = ["-shared", "-fPIC", "-Wl,-soname,libreading.so"]
    library = compile_program(
        FOLDER / "reading_library.c", folder / "libreading.so", *flags, *shared
    )
    flags += [library, "-Wl,-rpath,$ORIGIN"]
    flags += breakpad.link_flags() if writer == "breakpad" else [FOLDER / "crashpad_handler.c"]
    return compile_program(FOLDER / "reading.c", folder / "reading", *flags, launcher=launcher)


def write(program, writer, case, **variables):
    dump = program.parent / f"{case}.dmp"
    command = ["sh", "-c", 'ulimit -c 0; ulimit -s 256; exec "$@"', "sh"]
    if writer == "breakpad":
        variables["MINIDUMP"] = str(dump)
    elif writer == "crashpad":
        variables["CRASHPAD_HANDLER"] = str(CRASHPAD) if CRASHPAD.exists() else missing("chromium")
        variables["CRASHPAD_DATABASE"] = str(program.parent / "reports")
    else:
        save = f"process save-core --plugin-name=minidump --style=stack {dump}"
        command += [need("lldb"), "-x", "-b", "-O", "settings set symbols.enable-external-lookup 0"]
        command += ["-o", "settings set target.disable-aslr 0", "-o", "run"]
        command += ["-k", save, "-k", "kill", "--"]
    run(*command, program, case, env={**os.environ, **variables}, cwd=program.parent, status=None)
    for report in program.parent.glob("reports/pending/*.dmp"):
        report.rename(dump)
    assert dump.stat().st_size
    return dump


@pytest.fixture(scope="session")
def minidump(tmp_path_factory):
    """Gives the dump of one case, beside its program. A test may not change either."""
    programs, dumps = {}, {}

    def get(case, writer="breakpad", *flags):
        key = writer, *flags
        if key not in programs:
            programs[key] = build(tmp_path_factory.mktemp(writer), writer, *flags)
        if (case, key) not in dumps:
            dumps[case, key] = write(programs[key], writer, case)
        return dumps[case, key]

    return get

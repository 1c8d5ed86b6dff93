"""Cores that a kernel writes, of programs that need no hardware shadow stack."""

import shlex
from pathlib import Path

import pytest

from support.tools import CROSS, run


def kernel_leaves_cores():
    settings = (
        Path(f"/proc/sys/kernel/{name}").read_text() for name in ("core_pattern", "core_uses_pid")
    )
    unlimited = run("sh", "-c", "ulimit -c unlimited", status=None).returncode == 0
    return tuple(settings) == ("core\n", "0\n") and unlimited


@pytest.fixture
def dump(request):
    """Runs a program to its crash, in its folder: here if that leaves ./core, else in the guest."""

    def run_to_crash(program, *arguments):
        folder, core = program.parent, program.parent / "core"
        core.unlink(missing_ok=True)
        command = shlex.join(map(str, [program, *arguments]))
        script = f"ulimit -c unlimited; ulimit -s 256; {command} </dev/null >/dev/null 2>&1"
        if CROSS:
            request.getfixturevalue("plain_guest").run(script, cwd=folder)
        elif kernel_leaves_cores():
            run("sh", "-c", script, cwd=folder, status=None)
        else:
            request.getfixturevalue("guest").run(script, cwd=folder)
        assert core.exists()
        return core

    return run_to_crash

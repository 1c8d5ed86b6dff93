"""Lua and bzip2 are smashed under Breakpad, and the dump alone gives the chain of the core."""

import pytest

from support import planted, planted_dumps
from support.native_cores import kernel_leaves_cores
from support.tools import CROSS
from support.traces import functions, trace

# A dump takes seconds under an emulator.
BUGS_IN_GUEST = 4


@pytest.mark.parametrize("kind", ["software", pytest.param("hardware", marks=pytest.mark.hardware)])
@pytest.mark.parametrize("program", ["bzip2", pytest.param("lua", marks=pytest.mark.slow)])
def test_a_smashed_program(request, tmp_path, program, kind):
    place = "machine" if kind == "hardware" else "plain_machine"
    machine = request.getfixturevalue(place if CROSS or kernel_leaves_cores() else "guest")
    bugs = planted.BUGS[program][: BUGS_IN_GUEST if CROSS or kind == "hardware" else None]
    folder = planted_dumps.build(program, tmp_path, kind)
    planted_dumps.crash(machine, program, folder, bugs, SHSTK_ENABLE=str(int(kind == "hardware")))
    verdicts = []
    for path in sorted(folder.glob("*.dmp")):
        dump, core = (trace("--check", each) for each in (path, path.with_suffix(".core")))
        ours, truth = dump["threads"][0], core["threads"][0]
        assert ours["shadow_stack"]["kind"] == kind
        assert ours["frames"] == truth["frames"], path.name
        assert ours["check"]["verdict"] == truth["check"]["verdict"], path.name
        assert dump["signature"] == core["signature"], path.name
        assert "main" in functions(ours["frames"])
        verdicts.append(ours["check"]["verdict"])
    assert verdicts.count("damaged") >= len(bugs) / 2

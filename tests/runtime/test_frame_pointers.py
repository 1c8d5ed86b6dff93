"""shstk_check_frame_pointers, on both kinds of shadow stack."""

import pytest

from support import cases
from support.tools import run

SOURCES = ("chain.c",)
NAMES = cases.names(SOURCES)
FLAGS = ["-O2", "-fno-omit-frame-pointer"]


def test_hardware(machine, tmp_path):
    objects = cases.compile_cases(tmp_path, *FLAGS, sources=SOURCES)
    cases.link_cases(objects, tmp_path / "cases", "shstk", compiler="gcc")
    results = cases.run_each(machine, tmp_path, "./cases --enable", NAMES)
    for name in NAMES:
        cases.check_passed(results[name])


@pytest.mark.parametrize("name", NAMES)
def test_software(tmp_path, name):
    program = cases.build_soft_cases(tmp_path, FLAGS, sources=SOURCES, compiler="gcc")
    assert run(program, name).stdout == "passed without hardware\n"

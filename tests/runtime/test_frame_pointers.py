"""shstk_check_frame_pointers, on both kinds of shadow stack."""

import pytest

from support import cases
from support.runtime import pkg_config
from support.tools import run

SOURCES = ("chain.c",)
NAMES = cases.names(SOURCES)


def build(folder, package):
    flags = ["-O2", "-fno-omit-frame-pointer", *pkg_config("--cflags", package)]
    objects = cases.compile_cases(folder, *flags, sources=SOURCES)
    return cases.link_cases(objects, folder / "cases", package, compiler="gcc")


def test_hardware(machine, tmp_path):
    build(tmp_path, "shstk")
    results = cases.run_each(machine, tmp_path, "./cases --enable", NAMES)
    for name in NAMES:
        cases.check_passed(results[name])


@pytest.mark.parametrize("name", NAMES)
def test_software(tmp_path, name):
    assert run(build(tmp_path, "shstk-soft"), name).stdout == "passed without hardware\n"

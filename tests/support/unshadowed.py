"""Cores of smashed stacks that had no shadow stack. Any machine can make them."""

import functools

import pytest

from support.crashes import dump_here
from support.tools import ROOT, compile_program


@pytest.fixture(scope="session")
def unshadowed(tmp_path_factory):
    """`unshadowed(scenario)` is a crash of programs/bt/unshadowed.c, or for "demo" of the demo."""
    folder = tmp_path_factory.mktemp("unshadowed")

    @functools.cache
    def build(source, name):
        flags = "-O0", "-fno-stack-protector", "-U_FORTIFY_SOURCE", "-pthread"
        return compile_program(source, folder / name, *flags)

    def crash(scenario):
        if scenario == "demo":
            program = build(ROOT / "tests" / "demo" / "overflow.c", "overflow")
        else:
            program = build("bt/unshadowed.c", "unshadowed")
        return dump_here(program, folder / f"{scenario}.core", scenario)

    return crash

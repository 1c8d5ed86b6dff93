"""Fibers that change thread, children that share one, and threads in seccomp sandboxes."""

import pytest

from support import cases
from support.tools import need, run

SOURCES = ("../soft/fibers.c", "../soft/sandboxes.c")


@pytest.fixture(scope="module", params=["gcc -O0", cases.OTHER_BUILD, "gcc -O2 -static"])
def program(request, tmp_path_factory):
    compiler, level, *link_flags = request.param.split()
    return cases.build_soft_cases(
        tmp_path_factory.mktemp("threads"),
        [level, f"-I{cases.FOLDER.parent}"],
        [*link_flags, "-Wl,-z,now"],
        sources=SOURCES,
        compiler=compiler,
    )


@pytest.mark.kernel
@pytest.mark.parametrize("name", cases.names(SOURCES))
def test_case(program, name):
    result = run(need("prlimit"), "--core=0", program, name)
    assert result.stdout == "passed without hardware\n"

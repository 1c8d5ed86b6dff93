"""Every case of control flow, on a software shadow stack, however the program is built."""

import pytest

from support import cases
from support.tools import run

BUILDS = {
    "O0": ("gcc", ["-O0"], []),
    "O2": ("gcc", ["-O2"], []),
    "O3-no-pie-lld": ("gcc", ["-O3", "-fno-pie"], ["-no-pie", "-fuse-ld=lld", "-Wl,--gc-sections"]),
    "lto": ("gcc", ["-O2", "-flto"], ["-O2", "-flto", "-fno-reorder-blocks-and-partition"]),
    "static": ("gcc", ["-Os"], ["-static"]),
    "static-pie": ("gcc", ["-O1"], ["-static-pie"]),
    "clang": ("clang", ["-O2", "-fomit-frame-pointer"], []),
    "inline-O0": ("gcc", ["-O0"], []),
    "inline-O2": ("gcc", ["-O2"], []),
    "inline-lto": ("gcc", ["-O3", "-flto"], ["-O3", "-flto", "-fno-reorder-blocks-and-partition"]),
    "inline-static-pie": ("gcc", ["-Os"], ["-static-pie"]),
    "inline-clang": ("clang", ["-O2"], []),
}


@pytest.fixture(scope="module", params=BUILDS)
def program(request, tmp_path_factory):
    compiler, flags, link_flags = BUILDS[request.param]
    folder = tmp_path_factory.mktemp("cases")
    inline = request.param.startswith("inline")
    return cases.build_soft_cases(folder, flags, link_flags, compiler=compiler, inline=inline)


@pytest.mark.parametrize("name", cases.names())
def test_case(program, name):
    assert run(program, name, cwd=program.parent).stdout == "passed without hardware\n"

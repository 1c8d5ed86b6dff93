"""Every case of control flow, on a software shadow stack, however the program is built."""

import pytest

from support import cases
from support.runtime import pkg_config, soft_package
from support.tools import run

BUILDS = {
    "O0": ("gcc", ["-O0"], []),
    "O2": ("gcc", ["-O2"], []),
    "O3-no-pie-lld": ("gcc", ["-O3", "-fno-pie"], ["-no-pie", "-fuse-ld=lld", "-Wl,--gc-sections"]),
    "lto": ("gcc", ["-O2", "-flto"], ["-O2", "-flto", "-fno-reorder-blocks-and-partition"]),
    "static": ("gcc", ["-Os"], ["-static"]),
    "static-pie": ("gcc", ["-O1"], ["-static-pie"]),
    "clang": ("clang", ["-O2", "-fomit-frame-pointer"], []),
}


@pytest.fixture(scope="module", params=BUILDS)
def program(request, tmp_path_factory):
    compiler, flags, link_flags = BUILDS[request.param]
    folder = tmp_path_factory.mktemp("cases")
    package = soft_package(compiler)
    if compiler == "gcc":
        # The cases know an instrumented function by its start, which a cold part lacks.
        flags = [*flags, "-fno-reorder-blocks-and-partition"]
    objects = cases.compile_cases(
        folder, *flags, *pkg_config("--cflags", package), compiler=compiler
    )
    linker = {"gcc": "g++", "clang": "clang++"}[compiler]
    return cases.link_cases(objects, folder / "cases", package, *link_flags, compiler=linker)


@pytest.mark.parametrize("name", cases.names())
def test_case(program, name):
    assert run(program, name, cwd=program.parent).stdout == "passed without hardware\n"

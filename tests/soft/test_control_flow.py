"""Every case of control flow, on a software shadow stack, however the program is built."""

import pytest

from support import cases

BUILDS = {
    "O0": ("gcc", ["-O0"], []),
    "O2": ("gcc", ["-O2"], []),
    "O3-no-pie-lld": ("gcc", ["-O3", "-fno-pie"], ["-no-pie", "-fuse-ld=lld", "-Wl,--gc-sections"]),
    "static": ("gcc", ["-Os"], ["-static"]),
    "static-pie": ("gcc", ["-O1"], ["-static-pie"]),
    "clang": ("clang", ["-O2", "-fomit-frame-pointer"], []),
    "lto": ("gcc", ["-O3", "-flto"], ["-O3", "-flto", "-fno-reorder-blocks-and-partition"]),
}
ARM_BUILDS = {
    "signed": ("gcc", ["-O2", cases.BRANCH_PROTECTION], ["-Wl,-z,now"]),
    "signed-clang": ("clang", ["-O2", cases.BRANCH_PROTECTION], ["-Wl,-z,now"]),
}


def parameter(name):
    return pytest.param(name, marks=[pytest.mark.only("aarch64")] * (name in ARM_BUILDS))


@pytest.fixture(scope="module", params=[parameter(name) for name in BUILDS | ARM_BUILDS])
def results(request, tmp_path_factory):
    compiler, flags, link_flags = (BUILDS | ARM_BUILDS)[request.param]
    folder = tmp_path_factory.mktemp("cases")
    cases.build_soft_cases(folder, flags, link_flags, compiler=compiler)
    # Only the CPU that has a shadow stack checks signatures and branches too.
    machine = request.getfixturevalue("machine" if "signed" in request.param else "plain_machine")
    return cases.run_each(machine, folder, "./cases", cases.names())


@pytest.mark.parametrize("name", cases.names())
def test_case(results, name):
    status, output = results[name]
    assert status == 0 and output.endswith("passed without hardware\n"), output

"""A capture lists what backtrace(3) would. test_hooks.py has the seeded test of that."""

import pytest

from support import cases
from support.runtime import compile_linked, compile_soft
from support.tools import BUILD, compile_program, need, run

SOURCES = ("../soft/captures.c",)


@pytest.fixture(scope="module", params=["gcc -O0", "gcc -O2 -static", cases.OTHER_BUILD])
def program(request, tmp_path_factory):
    compiler, level, *link_flags = request.param.split()
    return cases.build_soft_cases(
        tmp_path_factory.mktemp("captures"),
        [level, "-fno-stack-protector", f"-I{cases.FOLDER.parent}"],
        link_flags,
        sources=SOURCES,
        compiler=compiler,
    )


@pytest.mark.kernel
@pytest.mark.parametrize("name", cases.names(SOURCES))
def test_case(program, name):
    assert run(need("prlimit"), "--core=0", program, name).stdout == "passed without hardware\n"


@pytest.mark.kernel
@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_library_that_is_rebuilt_and_loaded_at_the_same_place(tmp_path, build_id):
    """The two differ in the size of a frame, and in nothing that moves a return address."""
    flags = ["-O2", "-shared", "-fPIC", f"-Wl,--build-id={build_id}"]
    libraries = [
        compile_program("soft/reload.c", tmp_path / f"{size}.so", *flags, f"-DFRAME_BYTES={size}")
        for size in (256, 320)
    ]
    run(compile_soft("soft/reload.c", tmp_path / "reload", "-O2"), *libraries, *libraries)


def test_random_sequences_on_a_hardware_shadow_stack(machine, tmp_path):
    compile_linked("soft/random.cc", tmp_path / "random", "-O2", compiler="g++")
    script = f"for seed in 1 2; do {BUILD}/shstk-run --strict ./random $seed 3000 || exit; done"
    result = machine.run(script, cwd=tmp_path)
    assert (result.returncode, result.stdout.count(" captures, ")) == (0, 2), result.stdout

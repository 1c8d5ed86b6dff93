"""A correct program runs the same with a software stack."""

import re
import shutil
import signal
from pathlib import Path

import pytest

from support import cases
from support.runtime import compile_soft, pkg_config
from support.tools import BUILD, compile_program, missing, need, run

SWITCHES = ("switches.c",)


@pytest.fixture(scope="module", params=["gcc -O0", "gcc -O2", "clang -O2"])
def switches(request, tmp_path_factory):
    compiler, level = request.param.split()
    folder = tmp_path_factory.mktemp("switches")
    return cases.build_soft_cases(folder, [level], sources=SWITCHES, compiler=compiler)


@pytest.mark.parametrize("name", cases.names(SWITCHES))
def test_switches_of_stacks_raise_no_alarm(switches, name):
    result = run(switches, name)
    assert (result.stdout, result.stderr) == ("passed without hardware\n", "")


@pytest.mark.parametrize("name", ["coroutines_that_share_a_stack", "continuations_by_copying"])
def test_strict_stops_them(switches, name):
    command = [need("prlimit"), "--core=0", switches, name]
    assert (
        "stack smashed" in run(*command, env={"SHSTK_STRICT": "1"}, status=-signal.SIGABRT).stderr
    )


@pytest.mark.slow
@pytest.mark.native
def test_greenlets_own_tests(tmp_path):
    """Debian's package of it holds its source and its tests."""
    installed = Path("/usr/lib/python3/dist-packages/greenlet")
    package = (
        shutil.copytree(installed, tmp_path / "greenlet")
        if installed.exists()
        else missing(installed)
    )
    (module,) = package.glob("_greenlet*.so")
    flags = ["-O2", "-shared", "-fPIC", *pkg_config("--cflags", "python3")]
    compile_soft(package / "greenlet.cpp", module, *flags, compiler="g++")
    # The test of its version runs setup.py, which is not in the package.
    (package / "tests" / "test_version.py").unlink()
    suite = ["/usr/bin/python3", "-m", "unittest", "discover", "-t.", "-sgreenlet/tests"]
    summary = run(*suite, cwd=tmp_path, timeout=600).stderr
    assert int(re.search(r"^Ran (\d+) tests", summary, re.M)[1]) > 100


def build_thunks(folder, level):
    catcher = compile_program("soft/thunks.cc", folder / "catcher.o", level, "-c", "-DCATCHER")
    return compile_soft("soft/thunks.cc", folder / "thunks", level, catcher)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_thunk_after_an_exception_that_was_caught_unseen(tmp_path, level):
    assert run(build_thunks(tmp_path, level)).stdout == "thunk 7\n"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.only("x86_64", "its assembly is for that")
def test_a_naked_function_keeps_its_arguments(tmp_path, level):
    program = compile_soft("soft/naked.c", tmp_path / "naked", level, compiler="clang")
    assert run(program).stdout == "5 50 1 entry\n"


@pytest.mark.parametrize(
    "flags",
    [
        pytest.param("-fPIE", marks=pytest.mark.only("x86_64", reason="AArch64 has no such code")),
        "-fno-pie -no-pie",
    ],
)
def test_a_nested_function_in_the_large_code_model(tmp_path, flags):
    (tmp_path / "nested.c").write_text(
        "int main(void) { volatile int step = 5;\n"
        "__attribute__((noipa)) int sum(int n) { return n ? sum(n - 1) + step : 0; }\n"
        "return sum(3); }"
    )
    flags = ["-O1", "-mcmodel=large", *flags.split()]
    run(compile_soft(tmp_path / "nested.c", tmp_path / "nested", *flags), status=15)


@pytest.mark.native
def test_memcheck_is_silent(tmp_path):
    memcheck = [need("valgrind"), "-q", "--error-exitcode=9"]
    assert "==" not in run(*memcheck, build_thunks(tmp_path, "-O2")).stderr
    for compiler in "g++", "clang++":
        flags = ["-O2", "-gdwarf-4"]
        program = compile_soft("soft/everyday.cc", tmp_path / "everyday", *flags, compiler=compiler)
        assert run(*memcheck, program).stderr == ""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_calls_that_ended_unseen_are_not_listed(tmp_path, compiler):
    library = tmp_path / "library.so"
    compile_soft("soft/escape.cc", library, "-O2", "-shared", "-fPIC", compiler=compiler)
    host = compile_program("soft/escape.cc", tmp_path / "host", "-O2", "-DHOST", library)
    for how in "throw clear", "throw keep", "jump clear", "jump keep":
        for where in "log", "crash":
            command = [need("prlimit"), "--core=0", host, *how.split(), where]
            text = run(*command, env={"SHSTK_REPORT": "1", "SHSTK_SYMBOLIZER": ""}, status=None)
            named = run(BUILD / "shstk-symbolize", input=text.stderr).stdout
            assert re.findall(r"^#\d+ +\w+ in (\w+)", named, re.M)[:4] == [
                "note",
                "tick",
                "serve",
                "main",
            ]

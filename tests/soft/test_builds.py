"""What shstk-cc's links do about the C++ library, whose exceptions the runtime follows."""

import pytest

from support.compilers import SHSTK_CC
from support.runtime import compile_soft
from support.tools import need, run


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("link", ["-pie", "-no-pie", "-static", "-static-libstdc++"])
def test_an_exception_in_the_program_is_followed(tmp_path, compiler, link):
    flags = ["-O2", "-Werror", link, "-Wl,--as-needed"]
    program = compile_soft("soft/depth.cc", tmp_path / "depth", *flags, compiler=compiler)
    assert run(program).stdout == "2 entries\n"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_c_program_does_without_the_cxx_library(tmp_path, compiler):
    source = "#include <shstk.h>\nint main(void) { void *f[2]; return 10 * shstk_capture(f, 2); }"
    run(SHSTK_CC, need(compiler), "-Werror", "-xc", "-", input=source, cwd=tmp_path)
    run(tmp_path / "a.out", status=20)
    assert "libstdc++" not in run(need("readelf"), "-d", tmp_path / "a.out").stdout


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_module_that_needs_the_cxx_library_only_for_its_clean_ups(tmp_path, compiler):
    (tmp_path / "guard.cc").write_text(
        "struct G { int &n; ~G() { n++; } }; void call(int &n, void (*f)()) { G g{n}; f(); }"
    )
    (tmp_path / "host.cc").write_text(
        "void call(int &, void (*)());\n"
        "int main() { int n = 0; try { call(n, [] { throw 1; }); } catch (int) {} return n; }"
    )
    flags = ["-shared", "-fPIC", "-Wl,--as-needed"]
    library = compile_soft(tmp_path / "guard.cc", tmp_path / "guard.so", *flags, compiler=compiler)
    run("g++", "host.cc", library, cwd=tmp_path)
    run(tmp_path / "a.out", status=1)

"""Other projects, built by their own build systems with CC='shstk-cc ...'.

Each must pass its own tests. The traces of some must also agree with libgcc's unwinder.
"""

import os
import tempfile
from pathlib import Path

import pytest

from support import lua, projects, sources
from support.compilers import COMPILERS, assignments, audited, compiler, instrumentation
from support.projects import ENOUGH_TRACES, Build, build_step, copy_of
from support.real_programs import WORKLOADS
from support.tools import BUILD, need, run

# The project, the compiler, its flags, how the project's library is linked, and the test mode.
# "-static" links libc statically too.
IN_CI = ("zstd", "gcc-12", "-Os -fPIC -fno-semantic-interposition", "shared", "trash")
BUILDS = [
    IN_CI,
    ("zstd", "gcc-12", "-O2 -fPIC -fno-semantic-interposition", "shared", ""),
    ("zstd", "clang-19", "-O2", "-static", "trash"),
    ("jq", "gcc-12", "-O2 -flto", "shared", ""),
    ("jq", "clang-14", "-Os", "static", "trash"),
    ("libuv", "gcc-14", "-Os -flto", "static", "trash"),
    ("libuv", "clang-19", "-O2", "shared", ""),
    ("jsoncpp", "gcc-14", "-Os", "shared", "trash"),
    ("jsoncpp", "clang-14", "-O2", "static", ""),
    ("muparser", "gcc-12", "-Os", "-static", ""),
    ("muparser", "clang-19", "-O2", "shared", "trash"),
    ("double_conversion", "gcc-12", "-O2", "-static", "trash"),
    ("double_conversion", "clang-14", "-Os", "shared", ""),
    ("tinyxml2", "gcc-12", "-Os", "shared", "trash"),
    ("tinyxml2", "clang-19", "-O2", "-static", ""),
    ("libgc", "gcc-14", "-O2", "static", ""),
    ("libgc", "clang-19", "-Os", "shared", "trash"),
    ("libpng", "gcc-12", "-O2", "shared", "trash"),
    ("libpng", "clang-19", "-Os", "-static", ""),
    ("cmark", "gcc-14", "-O2", "shared", ""),
    ("cmark", "clang-14", "-Os", "-static", "trash"),
    ("pcre2", "gcc-12", "-Os", "static", "trash"),
    ("pcre2", "clang-14", "-O2", "shared", ""),
    ("libtommath", "gcc-12", "-O2", "shared", "trash"),
    ("libtommath", "clang-19", "-Os", "-static", ""),
]
# These are quick under qemu-user, start no other program, and keep their library beside their test.
CROSS_BUILT = {"muparser", "tinyxml2"}


def marked(build):
    marks = [pytest.mark.slow] * (build != IN_CI)
    marks += [pytest.mark.native] * (build[0] not in CROSS_BUILT)
    return pytest.param(*build, marks=marks, id=" ".join(build).strip())


@pytest.fixture
def public_folder():
    """Some projects' tests run as another user, who cannot enter pytest's folders."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.mark.parametrize(("project", "name", "flags", "linking", "mode"), map(marked, BUILDS))
def test_a_project_passes_its_own_tests(public_folder, project, name, flags, linking, mode):
    variables = compiler(name).variables() | {"CFLAGS": flags, "CXXFLAGS": flags}
    variables["LDFLAGS"] = "-static" if linking == "-static" else ""
    if mode == "trash":
        variables["SHSTK_CC_TRASH"] = "1"
    build = Build(copy_of(getattr(sources, project), public_folder), variables, linking == "shared")
    program, library = getattr(projects, project)(build)
    assert instrumentation(program) == {program.name, *[library] * build.is_shared}


def make_lua(source, cc, flags="", link_flags="", archiver="ar", **variables):
    settings = {"CC": cc, "MYCFLAGS": f"-g {flags}", "MYLDFLAGS": f"{flags} {link_flags}"}
    settings |= {"AR": f"{archiver} rcs", "RANLIB": "true"}
    build_step(source, need("make"), *assignments(settings), "linux", **variables)
    return source / "lua"


def make_lpeg(source, cc, headers):
    build_step(source, need("make"), f"CC={cc}", f"LUADIR={headers}", "linux")


def audit_lpeg(folder, interpreter, source, **options):
    """LPeg's tests raise many of Lua's errors, and each is a longjmp out of the plugin."""
    by_full_path = f"package.cpath = '{source}/?.so'"
    command = [interpreter, "-e", by_full_path, "test.lua"]
    assert audited(folder, *command, cwd=source, **options) > ENOUGH_TRACES


def assert_lua_works(interpreter):
    assert instrumentation(interpreter) == {"lua"}
    for script in ([lua.WORKLOAD, "1"], [WORKLOADS / "objects.lua"]):
        assert run(interpreter, *script).stdout == run(need("lua5.4"), *script).stdout
        assert audited(interpreter.parent, interpreter, *script) > ENOUGH_TRACES


LINKERS = {"gcc-12": "gold", "gcc-14": "bfd", "clang-14": "lld", "clang-19": "mold"}
LTO_LINKERS = LINKERS | {"gcc-12": "mold", "clang-19": "gold"}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "linker"), [(name, LINKERS[name]) for name in COMPILERS])
def test_make_with_a_static_library_and_a_plugin(tmp_path, name, linker):
    cc = compiler(name).variables()["CC"]
    interpreter = make_lua(copy_of(sources.lua, tmp_path), cc, link_flags=f"-fuse-ld={linker}")
    assert_lua_works(interpreter)
    lpeg = copy_of(sources.lpeg, tmp_path)
    make_lpeg(lpeg, cc, interpreter.parent)
    audit_lpeg(tmp_path, interpreter, lpeg)


@pytest.mark.slow
@pytest.mark.native
def test_a_plugin_in_debians_own_interpreter(tmp_path):
    lpeg = copy_of(sources.lpeg, tmp_path)
    make_lpeg(lpeg, compiler("gcc").variables()["CC"], copy_of(sources.lua, tmp_path))
    assert run(need("lua5.4"), "test.lua", cwd=lpeg).stdout.endswith("OK\n")
    # Unless the runtime comes before libc, it misses this program's longjmp, and dead entries stay.
    audit_lpeg(lpeg, need("lua5.4"), lpeg, preload=BUILD / "libshstk.so")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "linker"), [(name, LTO_LINKERS[name]) for name in COMPILERS])
def test_link_time_optimization(tmp_path, name, linker):
    source, cc = copy_of(sources.lua, tmp_path), compiler(name).variables()["CC"]
    archiver = need("llvm-ar-19") if "clang" in name else "ar"
    interpreter = make_lua(source, cc, "-flto", f"-fuse-ld={linker}", archiver)
    assert_lua_works(interpreter)


@pytest.mark.slow
def test_ccache(tmp_path):
    source, cache = copy_of(sources.lua, tmp_path), {"CCACHE_DIR": str(tmp_path / "cache")}
    for launchers in ["ccache", "shstk-cc ccache", "shstk-cc ccache"]:
        build_step(source, need("make"), "clean")
        build_step(source, need("ccache"), "--zero-stats", **cache)
        interpreter = make_lua(source, compiler("gcc").variables(launchers)["CC"], **cache)
    statistics = build_step(source, "ccache", "--print-stats", **cache).stdout
    assert f"direct_cache_hit\t{len(list(source.glob('*.c')))}\n" in statistics
    assert_lua_works(interpreter)

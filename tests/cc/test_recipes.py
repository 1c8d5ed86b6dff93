"""CC='shstk-cc gcc' is the only change that a build needs, whatever its system and its flags.

The project in tests/programs/cc/project logs one chain of calls through all its modules. That
has only what the shadow stack recorded, so a module that lost its instrumentation shows.
"""

import re
import shutil
import signal

import pytest

from support.compilers import (
    assignments,
    audited,
    build_environment,
    compiler,
    debian_flags,
    instrumentation,
    symbolized,
)
from support.tools import CROSS, PROGRAMS, TRIPLET, need, run

CHAIN = ["in_plugin", "in_library", "in_archive", "main"]


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(PROGRAMS / "cc" / "project", tmp_path / "project")


def make(project, variables, *targets, **environment):
    """Build, and return what the compilers said."""
    arguments = [*assignments(variables), *targets]
    return run(need("make"), *arguments, cwd=project, env=build_environment(**environment)).stderr


def with_flags(flags, link_flags=""):
    return {"CFLAGS": f"-g {flags}", "CXXFLAGS": f"-g {flags}", "LDFLAGS": link_flags}


def logged_chain(*command):
    """The functions of the logged trace. Its last frame is main's caller, in libc."""
    *own, _ = re.findall(r"^#\d+ +\S+ in (\w+|\?\?)", symbolized(run(*command).stdout), re.M)
    return own


def assert_stops_a_wrong_return(program):
    result = run(program, "smash", status=-signal.SIGABRT, cwd=program.parent)
    assert "overwritten with 0x4141414141414141" in result.stderr


def assert_protected(folder, libraries="."):
    program, plugin = folder / "app", folder / libraries / "plugin.so"
    assert logged_chain(program, plugin) == CHAIN
    assert instrumentation(program) == {"app", "liblibrary.so"}
    assert_stops_a_wrong_return(program)


@pytest.mark.parametrize(
    ("name", "flags", "link_flags"),
    [
        ("gcc", "-O2", ""),
        ("gcc", "-O0 -pipe", "-fuse-ld=gold"),
        ("gcc", "-O2 -ffunction-sections", "-fuse-ld=lld -Wl,--gc-sections,--icf=all"),
        ("gcc", "-Os -fno-plt", "-fuse-ld=mold -Wl,--as-needed"),
        ("gcc", "-O2 -flto", "-fuse-ld=bfd"),
        ("gcc", "-O2 -flto=2 -flto-partition=max", "-fuse-ld=mold"),
        ("clang", "-O2", "-fuse-ld=bfd"),
        ("clang", "-O0 -pipe", "-fuse-ld=gold"),
        ("clang-19", "-O2 -ffunction-sections", "-fuse-ld=mold -Wl,--gc-sections"),
        ("clang", "-O3 -fno-plt", "-fuse-ld=lld -Wl,--as-needed"),
    ],
)
def test_make(project, name, flags, link_flags):
    variables = compiler(name).variables() | with_flags(f"{flags} -Wall -Werror", link_flags)
    assert make(project, variables) == ""
    assert_protected(project)


@pytest.mark.parametrize(
    ("name", "options"), [("gcc", "hardening=+all optimize=+lto"), ("clang", "hardening=+all")]
)
def test_debians_hardening_flags(project, name, options):
    assert make(project, compiler(name).variables() | debian_flags(options)) == ""
    assert_protected(project)


@pytest.mark.parametrize(("name", "link_flags"), [("gcc", "-static"), ("clang", "-static-pie")])
def test_a_static_program(project, name, link_flags):
    make(project, compiler(name).variables() | {"LDFLAGS": link_flags}, "whole")
    assert logged_chain(project / "whole") == CHAIN
    assert instrumentation(project / "whole") == {"whole"}
    assert_stops_a_wrong_return(project / "whole")


@pytest.mark.parametrize(
    ("name", "flags", "linker"), [("clang-19", "-flto", "gold"), ("clang-14", "-flto=thin", "lld")]
)
def test_clangs_lto(project, name, flags, linker):
    variables = compiler(name).variables() | with_flags(f"-O2 {flags}", f"-fuse-ld={linker}")
    variables["AR"] = need("llvm-ar-19")
    assert make(project, variables) == ""
    assert_protected(project)


def test_modules_of_both_compilers_mix(project):
    make(project, compiler("clang").variables(), "liblibrary.so", "archive.o")
    make(project, compiler("gcc").variables())
    assert_protected(project)


def test_a_plugin_in_a_plain_program(project):
    make(project, compiler("gcc").variables(""), "app")
    make(project, compiler("gcc").variables(), "plugin.so")
    trace = symbolized(run(project / "app", project / "plugin.so").stdout)
    assert re.findall(r" in (\w+)", trace) == ["in_plugin", "in_library"]


def test_a_library_that_escaped_the_launcher_is_noticed(project):
    make(project, compiler("gcc").variables(""), "liblibrary.so")
    make(project, compiler("gcc").variables())
    assert instrumentation(project / "app") == {"app"}
    with pytest.raises(AssertionError, match="the unwinder expects"):
        audited(project, project / "app", project / "plugin.so")


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_ccache_serves_its_objects_and_keeps_them_from_plain_ones(project, tmp_path, name):
    cache = {"CCACHE_DIR": str(tmp_path / "cache")}

    def rebuild(launchers, *targets):
        """The number of hits."""
        run(need("ccache"), "--zero-stats", env=build_environment(**cache))
        make(project, {}, "clean")
        make(project, compiler(name).variables(launchers), *targets, **cache)
        statistics = run("ccache", "--print-stats", env=build_environment(**cache)).stdout
        return sum(map(int, re.findall(r"^\w+_cache_hit\t(\d+)", statistics, re.M)))

    rebuild("ccache", "app")
    assert rebuild("shstk-cc ccache") == 0
    assert rebuild("shstk-cc ccache") == len(CHAIN)
    assert_protected(project)
    assert rebuild("ccache", "app") == len(CHAIN) - 1
    assert instrumentation(project / "app", status=1) == set()


def cmake(project, variables, *options):
    environment, folder = build_environment(**variables), project / "build"
    options = ["-DCMAKE_BUILD_TYPE=RelWithDebInfo", *options]
    run(need("cmake"), "-S", project, "-B", folder, *options, env=environment)
    run("cmake", "--build", folder, env=environment)
    return folder


@pytest.mark.parametrize(("name", "lto"), [("gcc", "ON"), ("clang", "OFF"), ("clang", "ON")])
def test_cmake(project, name, lto):
    """CMake takes shstk-cc for a cross compiler, and so for LTO it wants shstk-gcc-ar."""
    option = f"-DCMAKE_INTERPROCEDURAL_OPTIMIZATION={lto}"
    assert_protected(cmake(project, compiler(name).variables(), option))


def test_cmakes_own_launcher_variables(project):
    """With these CMake sees the true compiler, and finds the archiver of its version."""
    launchers = [
        f"-DCMAKE_{language}_{step}_LAUNCHER=shstk-cc"
        for language in ("C", "CXX")
        for step in ("COMPILER", "LINKER")
    ]
    options = ["-GNinja", "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON", *launchers]
    assert_protected(cmake(project, compiler("clang-19").variables(""), *options))


@pytest.mark.native  # Meson runs what it builds.
@pytest.mark.parametrize(("name", "options"), [("gcc", ["-Db_lto=true"]), ("clang", [])])
def test_meson(project, name, options):
    environment = build_environment(**compiler(name).variables())
    run(need("meson"), "setup", "build", "--werror", *options, cwd=project, env=environment)
    run(need("ninja"), "-C", "build", cwd=project, env=environment)
    assert_protected(project / "build")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags"), [("gcc", "-O2"), ("gcc", "-O2 -flto"), ("clang", "-O2")]
)
def test_libtool_with_c_and_cxx(project, tmp_path, name, flags):
    need("libtoolize")
    run(need("autoreconf"), "-fi", cwd=project)
    settings = assignments(compiler(name).variables() | with_flags(flags))
    places = [f"--{place}={tmp_path}/installed" for place in ("prefix", "bindir")]
    run(
        "./configure",
        *[f"--host={TRIPLET}"] * CROSS,
        *places,
        *settings,
        cwd=project,
        env=build_environment(),
    )
    make(project, {}, "install")
    assert_protected(tmp_path / "installed", libraries="lib")

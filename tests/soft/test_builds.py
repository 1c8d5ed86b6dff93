"""The pkg-config flags work wherever a build system puts them, and with any linker.

Each build runs depth.cc, which counts three frames only if it has its hooks and the wrapper that
follows an exception.
"""

import os
import shutil

import pytest

from support.compilers import NEEDS_GCC_HOOKS, with_gcc_hooks
from support.runtime import pkg_config, soft_package, static_options
from support.tools import ARCH, BUILD, CROSS, PROGRAMS, TRIPLET, need, run

MAIN = 'extern "C" int depth_report();\nint main() { return 2 * depth_report(); }\n'
COUNTED = "3 frames\n"
COMPILERS = [with_gcc_hooks("g++"), "clang++"]


@pytest.fixture
def project(tmp_path):
    shutil.copy(PROGRAMS / "soft" / "depth.cc", tmp_path)
    (tmp_path / "main.cc").write_text(MAIN)
    return tmp_path


def flags(option, compiler):
    return " ".join(pkg_config(option, soft_package(compiler)))


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(
    "link",
    [
        "",
        "-static",
        "-static-libstdc++",
        "-no-pie",
        "-fuse-ld=gold",
        "-fuse-ld=lld",
        "-fuse-ld=mold",
    ],
)
def test_flags_before_the_objects(project, compiler, link):
    ours = pkg_config("--cflags", "--libs", *static_options([link]), soft_package(compiler))
    command = [need(compiler), "-O2", "-Werror", *link.split(), "-Wl,--as-needed", *ours]
    run(*command, "main.cc", "depth.cc", cwd=project)
    assert run(project / "a.out").stdout == COUNTED


@pytest.mark.parametrize("compiler", [with_gcc_hooks("gcc"), "clang"])
def test_a_link_that_has_only_the_compilers_flags(project, compiler):
    source = "#include <shstk.h>\nint main(void) { void *f[4]; return 10 * shstk_capture(f, 4); }"
    command = [need(compiler), *pkg_config("--cflags", soft_package(compiler)), "-Werror"]
    run(*command, "-c", "-xc", "-", "-o", "main.o", input=source, cwd=project)
    run(*command, "main.o", cwd=project)
    run(project / "a.out", status=20)
    assert "libstdc++" not in run(need("readelf"), "-d", project / "a.out").stdout


@NEEDS_GCC_HOOKS
def test_split_stacks_are_refused():
    command = [
        need("gcc"),
        *pkg_config("--cflags", "shstk-soft"),
        "-fsplit-stack",
        "-xc",
        "-S",
        "-",
    ]
    assert "cannot be used with -fsplit-stack" in run(*command, "-o-", status=1).stderr


@pytest.mark.only("aarch64")
def test_the_package_for_gcc_names_what_to_use_instead():
    command = [need("gcc"), *pkg_config("--cflags", "shstk-soft"), "-xc", "-S", "-", "-o-"]
    assert "build-with-shstk-cc" in run(*command, status=1).stderr


def test_a_module_that_needs_the_cxx_library_only_for_its_clean_ups(project):
    compiler = "g++" if ARCH == "x86_64" else "clang++"
    guard = "struct G { int &n; ~G() { n++; } }; void call(int &n, void (*f)()) { G g{n}; f(); }"
    ours = pkg_config("--cflags", "--libs", soft_package(compiler))
    (project / "guard.cc").write_text(guard)
    run(
        compiler,
        "-shared",
        "-fPIC",
        "-Wl,--as-needed",
        *ours,
        "guard.cc",
        "-o",
        "g.so",
        cwd=project,
    )
    (project / "host.cc").write_text(
        "void call(int &, void (*)());\n"
        "int main() { int n = 0; try { call(n, [] { throw 1; }); } catch (int) {} return n; }"
    )
    run("g++", "host.cc", project / "g.so", cwd=project)
    run(project / "a.out", status=1)


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("way", ["variables", "imported"])
def test_cmake(project, compiler, way):
    lines = [
        "cmake_minimum_required(VERSION 3.13)",
        "project(p CXX)",
        "add_executable(p main.cc depth.cc)",
    ]
    environment = {**os.environ, "CXX": compiler, "PKG_CONFIG_PATH": str(BUILD / "pkgconfig")}
    if way == "variables":
        environment |= {
            "CXXFLAGS": flags("--cflags", compiler),
            "LDFLAGS": flags("--libs", compiler),
        }
    else:
        lines += [
            "find_package(PkgConfig)",
            f"pkg_check_modules(S REQUIRED IMPORTED_TARGET {soft_package(compiler)})",
            "target_link_libraries(p PkgConfig::S)",
        ]
    (project / "CMakeLists.txt").write_text("\n".join(lines))
    run(need("cmake"), "-B", "build", cwd=project, env=environment)
    run(need("cmake"), "--build", "build", cwd=project)
    assert run(project / "build" / "p").stdout == COUNTED


@pytest.mark.native  # Meson runs what it builds.
@pytest.mark.parametrize("compiler", COMPILERS)
def test_meson(project, compiler):
    (project / "meson.build").write_text(
        "project('p', 'cpp')\n"
        f"ours = dependency('{soft_package(compiler)}')\n"
        "executable('p', 'main.cc', 'depth.cc', dependencies: ours)"
    )
    environment = {**os.environ, "CXX": compiler, "PKG_CONFIG_PATH": str(BUILD / "pkgconfig")}
    run(need("meson"), "setup", "build", cwd=project, env=environment)
    run(need("meson"), "compile", "-C", "build", cwd=project)
    assert run(project / "build" / "p").stdout == COUNTED


@pytest.fixture(scope="module")
def libtool_project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libtool")
    shutil.copy(PROGRAMS / "soft" / "depth.cc", folder)
    (folder / "main.cc").write_text(MAIN)
    (folder / "configure.ac").write_text(
        "AC_INIT([p],[1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_PROG_CXX\n"
        "LT_INIT([disable-static])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"
    )
    (folder / "Makefile.am").write_text(
        "lib_LTLIBRARIES = libd.la\nlibd_la_SOURCES = depth.cc\n"
        "libd_la_LDFLAGS = -export-symbols-regex depth_\n"
        "bin_PROGRAMS = p\np_SOURCES = main.cc\np_LDADD = libd.la\n"
    )
    need("libtoolize")
    run(need("autoreconf"), "-fi", cwd=folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compilers", "variable", "extra"),
    [
        with_gcc_hooks("gcc g++", "LIBS", "-flto"),
        with_gcc_hooks("gcc g++", "LDFLAGS", ""),
        ("clang clang++", "LIBS", ""),
    ],
)
def test_libtool(libtool_project, tmp_path, compilers, variable, extra):
    c, cxx = compilers.split()
    settings = [f"{name}=-O2 {extra} {flags('--cflags', c)}" for name in ("CFLAGS", "CXXFLAGS")]
    settings += [f"CC={c}", f"CXX={cxx}", f"{variable}={flags('--libs', c)}"]
    run(libtool_project / "configure", *settings, *[f"--host={TRIPLET}"] * CROSS, cwd=tmp_path)
    run("make", cwd=tmp_path)
    libraries = {"LD_LIBRARY_PATH": str(tmp_path / ".libs")}
    assert run(tmp_path / ".libs" / "p", env=libraries).stdout == COUNTED

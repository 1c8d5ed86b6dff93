"""How other projects are built by their own build systems, and how their own tests are run.

Each recipe has the name of its source in support.sources. It takes a Build, and fails unless the
tests that it runs pass. It returns a program that it tested, and the name of the shared library.
"""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from support.compilers import assignments, audited, build_environment, debian_flags
from support.tools import BUILD, missing, need, run
from vm.cache import Unavailable

ENOUGH_TRACES = 1000
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def copy_of(fetch, folder):
    try:
        return shutil.copytree(fetch(), folder / fetch.__name__)
    except Unavailable as prerequisite:
        missing(prerequisite)


def build_step(folder, program, *arguments, **variables):
    """One step of a build, with these variables in its environment."""
    environment = build_environment(**variables)
    return run(program, *arguments, cwd=folder, env=environment, timeout=1800)


@dataclass
class Build:
    source: Path
    variables: dict  # CC, CFLAGS and their like
    is_shared: bool

    @property
    def folder(self):
        """Where CMake and Meson build."""
        return self.source / "out"

    def step(self, *command):
        return build_step(self.source, *command, **self.variables).stdout

    def cmake(self, *targets, subfolder=".", **options):
        """A build type that has no flags of its own leaves the choice to CFLAGS."""
        options |= {"CMAKE_BUILD_TYPE": "None", "BUILD_SHARED_LIBS": self.is_shared}
        options |= {"CMAKE_BUILD_RPATH": self.folder}
        settings = [f"-D{setting}" for setting in assignments(options)]
        need("ninja")
        self.step(need("cmake"), "-GNinja", "-S", subfolder, "-B", self.folder, *settings)
        self.step("cmake", "--build", self.folder, "-j1", "--target", *targets)

    def test(self, *command, **options):
        return run(*command, **{"cwd": self.source, "timeout": 900} | options).stdout

    def hand_over(self):
        """The options that run a command with no privileges."""
        if os.geteuid() != 0:
            return {}
        shutil.copy(BUILD / "libshstk.so.1", self.folder)  # The checkout may be out of reach.
        run("chown", "-R", f"{NOBODY['user']}:{NOBODY['group']}", self.source)
        return NOBODY


def zstd(build):
    """The tests of `make check`. They write to devices, which a faulty zstd might remove."""
    build.cmake(
        "zstd",
        subfolder="build/cmake",
        ZSTD_BUILD_SHARED=build.is_shared,
        ZSTD_BUILD_STATIC=not build.is_shared,
        ZSTD_PROGRAMS_LINK_SHARED=build.is_shared,
        ZSTD_LEGACY_SUPPORT=False,
        CMAKE_INSTALL_RPATH=build.folder / "lib",
    )
    build.step(need("make"), "-C", "tests", "datagen")
    program, tests = build.folder / "programs" / "zstd", build.source / "tests"
    tools = {"ZSTD_BIN": str(program), "DATAGEN_BIN": str(tests / "datagen")}
    environment = build_environment(LD_LIBRARY_PATH=str(build.folder), **tools)
    report = build.test("./playTests.sh", cwd=tests, env=environment, **build.hand_over())
    assert "Skipping large data tests" in report  # It stops there, unless a test has failed.
    return program, "libzstd.so.1"


def jq(build):
    """By autoconf and libtool, with Debian's flags."""
    if run(need("pkg-config"), "oniguruma", status=None).returncode:
        missing("libonig-dev")
    choices = [
        f"--prefix={build.folder}",
        f"--disable-{'static' if build.is_shared else 'shared'}",
        *(f"--disable-{feature}" for feature in ("maintainer-mode", "docs", "valgrind")),
    ]
    for name, flags in debian_flags().items():
        build.variables[name] = f"{flags} {build.variables.get(name, '')}"
    build.variables["CPPFLAGS"] += " -D_GNU_SOURCE"  # Or new compilers fail the check for strptime.
    build.step("./configure", *choices)
    build.step(need("make"), "install")

    # The one left out, mantest, takes its cases from the manual by way of Ruby gems.
    suites = ["optional", "jq", "sh", "utf8", "base64", "onig"]
    selection = " ".join(f"tests/{suite}test" for suite in suites)
    assert f"# PASS:  {len(suites)}\n" in build.step("make", "check", f"TESTS={selection}")

    program, tests = build.folder / "bin" / "jq", build.source / "tests"
    cases = ["-L", tests / "modules", "--run-tests", tests / "jq.test"]
    assert audited(build.source, program, *cases) > ENOUGH_TRACES
    return program, "libjq.so.1"


def jsoncpp(build):
    """Its tests throw exceptions from the library to the program."""
    kind = f"--default-library={'shared' if build.is_shared else 'static'}"
    build.step(need("meson"), "setup", "--buildtype=plain", kind, build.folder)
    build.step(need("ninja"), "-j1", "-C", build.folder, "jsoncpp_test")
    program = build.folder / "jsoncpp_test"
    assert re.search(r"All \d+ tests passed", build.test(program))
    assert audited(build.source, program) > ENOUGH_TRACES
    return program, "libjsoncpp.so.25"


def muparser(build):
    build.cmake("t_ParserTest", ENABLE_OPENMP=False, ENABLE_SAMPLES=False)
    program = build.folder / "t_ParserTest"
    assert "Test passed" in build.test(program)
    return program, "libmuparser.so.2"


def double_conversion(build):
    build.cmake("cctest", BUILD_TESTING=True)
    program = build.folder / "test" / "cctest" / "cctest"
    suites = set(re.findall(r"^test-[\w-]+", build.test(program, "--list"), re.M))
    assert int(re.search(r"Ran (\d+) tests", build.test(program, *sorted(suites)))[1]) > 50
    return program, "libdouble-conversion.so.3"


def tinyxml2(build):
    build.cmake("xmltest")
    program = build.folder / "xmltest"
    assert re.search(r"Pass \d{3}, Fail 0", build.test(program))
    return program, "libtinyxml2.so.9"


def libgc(build):
    """It stops threads by signals, and searches their registers and stacks for pointers."""
    build.cmake("all", build_tests=True, enable_docs=False)
    assert "100% tests passed" in build.test("ctest", cwd=build.folder)
    return build.folder / "gctest", "libgc.so.1"


def libpng(build):
    """It reports errors by longjmp. Its CMake build links the tests only to a shared library."""
    build.cmake("all", PNG_SHARED=build.is_shared, PNG_STATIC=not build.is_shared, PNG_TESTS=False)
    library = build.folder / ("libpng16.so" if build.is_shared else "libpng16.a")
    command = " ".join(build.variables[name] for name in ("CC", "CFLAGS", "LDFLAGS")).split()
    options = [f"-I{build.folder}", f"-Wl,-rpath,{build.folder}", library, "-lz", "-lm"]
    for source in ["pngtest.c", "contrib/libtests/pngvalid.c"]:
        build.step(*command, source, *options, "-o", Path(source).stem)
    assert "libpng passes test" in build.test("./pngtest")
    for part in ["--standard", "--size", "--transform", "--gamma-threshold"]:
        assert "PASS" in build.test("./pngvalid", part)
    return build.source / "pngvalid", "libpng16.so.16"


def cmark(build):
    """Python loads the shared library for some of its tests."""
    kinds = {"CMARK_SHARED": build.is_shared, "CMARK_STATIC": not build.is_shared}
    build.cmake("all", PYTHON_EXECUTABLE=sys.executable, **kinds)
    report = build.test("ctest", cwd=build.folder)
    assert "100% tests passed" in report and "spectest_executable" in report
    return build.folder / "src" / "cmark", "libcmark.so.0.30.2"


def pcre2(build):
    """Its compiled patterns call back into C."""
    left_out = {f"PCRE2_SUPPORT_LIB{name}": False for name in ("BZ2", "Z", "EDIT", "READLINE")}
    # pcre2grep flushes its output only after it has forked, so that test races with the child.
    left_out["PCRE2GREP_SUPPORT_CALLOUT_FORK"] = False
    build.cmake("all", BUILD_STATIC_LIBS=not build.is_shared, PCRE2_SUPPORT_JIT=True, **left_out)
    assert "100% tests passed" in build.test("ctest", "--output-on-failure", cwd=build.folder)
    return build.folder / "pcre2_jit_test", "libpcre2-8.so.0"


def libtommath(build):
    build.cmake("all", BUILD_TESTING=True)
    program = build.folder / "demo" / "test-ltm"
    assert re.search(r"Tests OK/NOP/FAIL: \d\d/\d+/0", build.test(program))
    return program, "libtommath.so.1"


# A file of libuv's tests is left out if it resolves a name, or spells any address but loopback's.
# That takes in the wildcard address, on which other machines could reach a test.
BEYOND_LOOPBACK = re.compile(
    r'uv_get(addr|name)info\(|"(?!127\.0\.0\.1"|::1")(\d+(\.\d+){3}|[\da-f]*:[\da-f]*:[\da-f:.%]*)"'
)
LIBUV_LEFT_OUT = {
    r"tcp_ref2b?": "these listen without binding, and so on every address",
    r"tty.*": "these use the terminal that the tests were started from",
}
LIBUV_AUDITED = ["tcp_ping_pong", "fs_async_dir", "signal_multiple_loops", "fork_timer"]
SKIPPED = 7  # the status of a test that does not apply to this system


def libuv_tests(source, runner, **options):
    listed = run(runner, "--list", **options).stdout
    texts = (path.read_text() for path in (source / "test").glob("test-*.c"))
    local = "".join(text for text in texts if not BEYOND_LOOPBACK.search(text))
    names = set(re.findall(r"^\w+", listed, re.M)) & set(re.findall(r"TEST_IMPL\((\w+)\)", local))
    return sorted(name for name in names if not re.fullmatch("|".join(LIBUV_LEFT_OUT), name))


def libuv(build):
    """Its tests refuse to run as root."""
    runner = build.folder / ("uv_run_tests" if build.is_shared else "uv_run_tests_a")
    build.cmake(runner.name)
    options = {"cwd": build.source, **build.hand_over()}
    names = libuv_tests(build.source, runner, **options)
    results = [run(runner, test, status=None, **options) for test in names]
    failed = [each.stdout for each in results if each.returncode not in (0, SKIPPED)]
    assert not failed, "".join(failed)
    assert sum(each.returncode == 0 for each in results) > 250
    traces = (audited(build.source, runner, test, **options) for test in LIBUV_AUDITED)
    assert sum(traces) > ENOUGH_TRACES
    return runner, "libuv.so.1"

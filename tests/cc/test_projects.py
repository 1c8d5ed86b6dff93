"""Other projects, built by their own build systems with CC='shstk-cc ...'.

Each must pass its own tests, and its traces must agree with libgcc's unwinder as it works.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support import lua, sources
from support.compilers import (
    CLANG_HOOKS,
    COMPILERS,
    INLINE,
    assignments,
    audited,
    build_environment,
    compiler,
    debian_flags,
    instrumentation,
)
from support.real_programs import WORKLOADS
from support.tools import BUILD, missing, need, run
from vm.cache import Unavailable

pytestmark = pytest.mark.slow

ENOUGH_TRACES = 1000
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}


def copy_of(fetch, folder):
    try:
        return shutil.copytree(fetch(), folder / fetch.__name__)
    except Unavailable as prerequisite:
        missing(prerequisite)


def build(folder, program, *arguments, **variables):
    """One step of a build, with these variables in its environment."""
    environment = build_environment(**variables)
    return run(program, *arguments, cwd=folder, env=environment, timeout=1800)


def make_lua(source, cc, flags="", link_flags="", archiver="ar", **variables):
    settings = {"CC": cc, "MYCFLAGS": f"-g {flags}", "MYLDFLAGS": f"{flags} {link_flags}"}
    settings |= {"AR": f"{archiver} rcs", "RANLIB": "true"}
    build(source, need("make"), *assignments(settings), "linux", **variables)
    return source / "lua"


def make_lpeg(source, cc, headers):
    build(source, need("make"), f"CC={cc}", f"LUADIR={headers}", "linux")


def audit_lpeg(folder, interpreter, source, **options):
    """LPeg's tests raise many of Lua's errors, and each is a longjmp out of the plugin."""
    by_full_path = f"package.cpath = '{source}/?.so'"
    command = [interpreter, "-e", by_full_path, "test.lua"]
    assert audited(folder, *command, cwd=source, **options) > ENOUGH_TRACES


def assert_lua_works(interpreter, kind=INLINE):
    assert instrumentation(interpreter) == {"lua": {kind}}
    for script in ([lua.WORKLOAD, "1"], [WORKLOADS / "objects.lua"]):
        assert run(interpreter, *script).stdout == run(need("lua5.4"), *script).stdout
        assert audited(interpreter.parent, interpreter, *script) > ENOUGH_TRACES


LINKERS = {"gcc-12": "gold", "gcc-14": "bfd", "clang-14": "lld", "clang-19": "mold"}


@pytest.mark.parametrize(("name", "linker"), [(name, LINKERS[name]) for name in COMPILERS])
def test_make_with_a_static_library_and_a_plugin(tmp_path, name, linker):
    cc = compiler(name).variables()["CC"]
    interpreter = make_lua(copy_of(sources.lua, tmp_path), cc, link_flags=f"-fuse-ld={linker}")
    assert_lua_works(interpreter)
    lpeg = copy_of(sources.lpeg, tmp_path)
    make_lpeg(lpeg, cc, interpreter.parent)
    audit_lpeg(tmp_path, interpreter, lpeg)


def test_a_plugin_in_debians_own_interpreter(tmp_path):
    lpeg = copy_of(sources.lpeg, tmp_path)
    make_lpeg(lpeg, compiler("gcc").variables()["CC"], copy_of(sources.lua, tmp_path))
    assert run(need("lua5.4"), "test.lua", cwd=lpeg).stdout.endswith("OK\n")
    # Unless the runtime comes before libc, it misses this program's longjmp, and dead entries stay.
    audit_lpeg(lpeg, need("lua5.4"), lpeg, preload=BUILD / "libshstk.so")


@pytest.mark.parametrize(
    ("name", "linker", "kind"),
    [
        ("gcc-12", "mold", INLINE),
        ("gcc-14", "bfd", INLINE),
        ("clang-14", "lld", INLINE),
        ("clang-19", "gold", CLANG_HOOKS),
    ],
)
def test_link_time_optimization(tmp_path, name, linker, kind):
    source, cc = copy_of(sources.lua, tmp_path), compiler(name).variables()["CC"]
    archiver = need("llvm-ar-19") if "clang" in name else "ar"
    interpreter = make_lua(source, cc, "-flto", f"-fuse-ld={linker}", archiver)
    assert_lua_works(interpreter, kind)


def test_ccache(tmp_path):
    source, cache = copy_of(sources.lua, tmp_path), {"CCACHE_DIR": str(tmp_path / "cache")}
    for launchers in ["ccache", "shstk-cc ccache", "shstk-cc ccache"]:
        build(source, need("make"), "clean")
        build(source, need("ccache"), "--zero-stats", **cache)
        interpreter = make_lua(source, compiler("gcc").variables(launchers)["CC"], **cache)
    statistics = build(source, "ccache", "--print-stats", **cache).stdout
    assert f"direct_cache_hit\t{len(list(source.glob('*.c')))}\n" in statistics
    assert_lua_works(interpreter)


@pytest.mark.parametrize(
    ("name", "options", "library"),
    [
        ("gcc-12", "hardening=+all optimize=+lto", "shared"),
        ("gcc-14", "hardening=+all", "static"),
        ("clang-14", "hardening=+all", "static"),
        ("clang-19", "hardening=+all", "shared"),
    ],
)
def test_jq_by_autoconf_and_libtool_with_debians_flags(tmp_path, name, options, library):
    source, prefix = copy_of(sources.jq, tmp_path), tmp_path / "installed"
    if run(need("pkg-config"), "oniguruma", status=None).returncode:
        missing("libonig-dev")
    choices = [
        f"--prefix={prefix}",
        f"--disable-{'static' if library == 'shared' else 'shared'}",
        *(f"--disable-{feature}" for feature in ("maintainer-mode", "docs", "valgrind")),
    ]
    variables = compiler(name).variables() | debian_flags(options)
    variables["CPPFLAGS"] += " -D_GNU_SOURCE"  # Or new compilers fail the check for strptime.
    build(source, "./configure", *choices, *assignments(variables))
    build(source, need("make"), "install")

    # The one left out, mantest, takes its cases from the manual by way of Ruby gems.
    suites = ["optional", "jq", "sh", "utf8", "base64", "onig"]
    selection = " ".join(f"tests/{suite}test" for suite in suites)
    assert (
        f"# PASS:  {len(suites)}\n" in build(source, "make", "check", f"TESTS={selection}").stdout
    )

    program = prefix / "bin" / "jq"
    modules = ["jq", "libjq.so.1"] if library == "shared" else ["jq"]
    assert instrumentation(program) == {module: {INLINE} for module in modules}
    cases = ["-L", source / "tests" / "modules", "--run-tests", source / "tests" / "jq.test"]
    assert audited(tmp_path, program, *cases) > ENOUGH_TRACES


@pytest.mark.parametrize(
    ("name", "options"),
    [("gcc-12", ["-Db_lto=true"]), ("gcc-14", []), ("clang-14", []), ("clang-19", [])],
)
def test_jsoncpp_by_meson(tmp_path, name, options):
    """C++, whose tests throw exceptions from the library to the program."""
    source = copy_of(sources.jsoncpp, tmp_path)
    build(source, need("meson"), "setup", "build", *options, **compiler(name).variables())
    build(source, need("ninja"), "-j1", "-C", "build", "jsoncpp_test")
    program = source / "build" / "jsoncpp_test"
    assert instrumentation(program) == {"jsoncpp_test": {INLINE}, "libjsoncpp.so.25": {INLINE}}
    assert re.search(r"All \d+ tests passed", run(program).stdout)
    assert audited(source, program) > ENOUGH_TRACES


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


@pytest.fixture
def public_folder():
    """libuv's tests refuse to run as root, and another user cannot enter pytest's folders."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.mark.parametrize(
    ("name", "target", "lto"),
    [
        ("gcc-12", "uv_run_tests", "OFF"),
        ("gcc-14", "uv_run_tests_a", "ON"),
        ("clang-14", "uv_run_tests_a", "OFF"),
        ("clang-19", "uv_run_tests", "OFF"),
    ],
)
def test_libuv_by_cmake(public_folder, name, target, lto):
    source = copy_of(sources.libuv, public_folder)
    folder = source / "build"
    options = ["-DCMAKE_BUILD_TYPE=RelWithDebInfo", f"-DCMAKE_BUILD_RPATH={folder}"]
    options += [f"-DCMAKE_INTERPROCEDURAL_OPTIMIZATION={lto}"]
    build(source, need("cmake"), "-B", folder, *options, **compiler(name).variables())
    build(source, "cmake", "--build", folder, "--target", target)
    runner = folder / target
    modules = [target, "libuv.so.1"] if target == "uv_run_tests" else [target]
    assert instrumentation(runner) == {module: {INLINE} for module in modules}

    shutil.copy(BUILD / "libshstk.so.0", folder)  # The checkout may be out of that user's reach.
    user = NOBODY if os.geteuid() == 0 else {}
    if user:
        run("chown", "-R", f"{NOBODY['user']}:{NOBODY['group']}", source)
    options = {"cwd": source, **user}
    names = libuv_tests(source, runner, **options)
    results = {test: run(runner, test, status=None, **options) for test in names}
    failed = [each.stdout for each in results.values() if each.returncode not in (0, SKIPPED)]
    assert not failed, "".join(failed)
    assert sum(each.returncode == 0 for each in results.values()) > 250
    assert sum(audited(source, runner, test, **options) for test in LIBUV_AUDITED) > ENOUGH_TRACES

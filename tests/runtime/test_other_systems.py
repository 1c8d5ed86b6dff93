"""The runtime on the newest kernel, glibc and GCC that Debian has, and on the oldest glibc."""

import contextlib
import errno
import re
import shutil
import signal

import pytest

from support import cases
from support.cases import cet_loader
from support.tools import ROOT, compile_program, need, run
from vm import downloads
from vm.machine import Guest

pytestmark = [pytest.mark.slow, pytest.mark.only("x86_64", reason="it fetches them for that")]

LIBRARIES = "usr/lib/x86_64-linux-gnu"
OWN_MEANS = ("unseen_jumps.c", "switches.c")

BUILD_IN_ROOT = """
    cd /job
    make -sj2 CC=gcc CFLAGS='-O2 -g -Werror' shstk-cc
    export PKG_CONFIG_PATH=/job/build/pkgconfig
    mkdir out && cp build/libshstk.so.1 out && cd tests/programs/runtime
    cc="gcc -g -O2 -D_GNU_SOURCE -I/job/runtime/abi -I.."
    $cc -c case.c -fno-omit-frame-pointer
    $cc case.o descend.c {sources} $(pkgconf --libs shstk) -lm -o /job/out/hardware
    /job/build/shstk-cc $cc -fno-reorder-blocks-and-partition case.o descend.c {sources} \\
      ../soft/hooks.c ../soft/registers.S -lm -o /job/out/software
    $cc -shared -fPIC jumper.c -o /job/out/jumper.so
    $cc -O1 crashes.c $(pkgconf --libs shstk) -o /job/out/crashes
"""


@pytest.fixture(scope="module")
def testing(tmp_path_factory):
    """A guest on that kernel, a folder of programs built there, and the command that loads one."""
    root = tmp_path_factory.mktemp("testing") / "root"
    shutil.copytree(downloads.testing_root(), root, symlinks=True)
    for name in ["runtime", "common", "tests/programs"]:
        shutil.copytree(ROOT / name, root / "job" / name)
    shutil.copy(ROOT / "Makefile", root / "job")
    for name in ["dev", "tmp"]:
        (root / name).mkdir(exist_ok=True)
    script = BUILD_IN_ROOT.format(sources=" ".join([*cases.C_SOURCES, *OWN_MEANS]))
    shell = [need("unshare"), "--map-root-user", f"--root={root}", "/bin/dash", "-ec", script]
    run(*shell, env={"PATH": "/usr/bin"}, timeout=900)
    folder = root / "job" / "out"
    for name in ["ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libgcc_s.so.1"]:
        shutil.copy(root / LIBRARIES / name, folder)
    with contextlib.closing(Guest(boot_files=downloads.testing_boot_files)) as guest:
        yield guest, folder, "./ld-linux-x86-64.so.2 --library-path ."


def failures(results, names):
    return {name: results.get(name) for name in names if results.get(name, [1])[0] != 0}


def test_it_has_guard_pages_inside_a_threads_mapping(testing):
    """That takes Linux 6.13 and glibc 2.42, and is what the other tests are here for."""
    guest, folder, loader = testing
    shown = guest.run(f"uname -r; {loader} --version", cwd=folder).stdout
    kernel, glibc = (
        [int(n) for n in pair] for pair in re.findall(r"(?:^|version )(\d+)\.(\d+)", shown)
    )
    assert kernel >= [6, 13] and glibc >= [2, 42]


def test_the_hardware_stack(testing):
    guest, folder, loader = testing
    names = cases.names([*cases.C_SOURCES, *OWN_MEANS])
    results = cases.run_each(guest, folder, f"{loader} ./hardware --enable", names)
    assert failures(results, names) == {}
    assert [name for name in names if "without" in results[name][1]] == cases.names(["switches.c"])


def test_the_software_stack(testing):
    guest, folder, loader = testing
    names = [
        *cases.names([*cases.C_SOURCES, "switches.c"]),
        "threads_take_little_room_and_few_mappings",
    ]
    assert failures(cases.run_each(guest, folder, f"{loader} ./software", names), names) == {}


@pytest.mark.parametrize("how", ["smash_in_thread", "spray_in_thread"])
def test_the_report_of_a_thread_among_others(testing, how):
    guest, folder, loader = testing
    settings = "ulimit -c 0; SHSTK_ENABLE=1 SHSTK_REPORT=1 SHSTK_SYMBOLIZER="
    result = guest.run(f"{settings} {loader} ./crashes {how}", cwd=folder)
    assert result.returncode == 128 + signal.SIGSEGV
    assert "was overwritten with" in result.stderr and "{{{bt:3:" in result.stderr


def test_posix_spawn_is_the_default_version_on_glibc_2_34(tmp_path):
    """The oldest version would give a file that is no program to the shell."""
    sysroot = downloads.oldest_glibc()
    include = run("gcc", "-print-file-name=include").stdout.strip()
    # Debian's libgcc is built for a later glibc. Nothing here unwinds with it.
    libgcc = tmp_path / "libgcc.c"
    libgcc.write_text("int _dl_find_object(void) { return -1; }")
    there = [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/lib64", "-nostdinc"]
    there += [f"-isystem{include}", f"-isystem{sysroot}/usr/include"]
    library = tmp_path / "libshstk.so.1"
    settings = [f"CC=gcc {' '.join(there)}", f"LDFLAGS={libgcc}", "CFLAGS=-O2 -Werror"]
    run("make", "-sj2", "-C", ROOT, f"BUILD={tmp_path}", *settings, library, timeout=600)
    spawner = compile_program("run/spawner.c", tmp_path / "spawner", *there)
    (tmp_path / "text").write_text("echo run by the shell\n")
    (tmp_path / "text").chmod(0o755)
    command = [*cet_loader(sysroot).split(), "--preload", library, spawner, tmp_path / "text"]
    assert run(*command).stdout == f"error {errno.ENOEXEC}\n"

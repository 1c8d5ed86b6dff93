"""One source compiled by Clang takes a shortcut, which must make what the general way makes."""

import os
import re
import signal
import subprocess

import pytest

from support.compilers import SHSTK_CC, build_environment
from support.tools import need, run

# The cross compiler is a script around Clang, which always goes the general way.
pytestmark = pytest.mark.native

SOURCE = """
#include "a.h"
int g(int);
int f(int n) {
  int unused;
#ifdef INCLUDES
  __asm__(".include \\"nothing.inc\\"");
#endif
  return g(n) + BODY;
}
"""
# The shortcut does not know -x, so this sends a command the general way.
GENERAL_WAY = ["-x", "c"]


def project(folder):
    (folder / "in.c").mkdir(parents=True)
    (folder / "in.c" / "a.c").write_text(SOURCE)
    (folder / "in.c" / "a.h").write_text("#ifndef BODY\n#define BODY 1\n#endif\n")
    (folder / "in.c" / "nothing.inc").write_text("nop\n")
    (folder / "a.o").write_text("stale")
    (folder / "tmp").mkdir()
    return {"cwd": folder, "env": build_environment(TMPDIR=str(folder / "tmp"))}


def outcome(folder, *command, **variables):
    """The status, the messages and the files of a command that runs in a fresh project."""
    options = project(folder)
    options["env"] |= variables
    result = run(*command, "-c", "in.c/a.c", status=None, **options)
    assert not list((folder / "tmp").iterdir())
    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    run("rm", "-r", folder)
    return result.returncode, result.stderr, files


@pytest.mark.parametrize(
    ("cc", "flags"),
    [
        ("clang-14", "-O2 -g -Wall -MD"),
        ("clang-14", "-MMD -MP -o $b#.x.obj"),
        ("clang-14", "-Wall -Werror -MD -MT target -MF depends"),
        ("clang-14", "-DINCLUDES -I in.c"),
        ("clang-14", "-o missing/a.o"),
        ("clang-19", "-Os -g -gz -fPIC -ffunction-sections -pipe -MD -o b"),
        ("clang-19", "-O1 -fsanitize=address,undefined"),
        ("clang-19", "-DBODY=+"),
        ("clang-19", "-fno-such-option"),
    ],
)
def test_it_makes_what_the_general_way_and_a_plain_build_make(cc, flags, tmp_path):
    folder, command = tmp_path / "p", [need(cc), *flags.split()]
    plain = outcome(folder, *command)
    general = outcome(folder, SHSTK_CC, *command, *GENERAL_WAY)
    status, messages, files = outcome(folder, SHSTK_CC, *command)
    assert (status, messages, files.keys()) == (*plain[:2], plain[2].keys())
    assert files.items() <= general[2].items()
    assert status != 0 or any(b"shstk_" in content for content in files.values())


@pytest.mark.parametrize("added", ["--coverage", "-flto", "-ffreestanding", "-fstack-usage", "-E"])
def test_options_that_the_command_line_does_not_show(added, tmp_path):
    """The logged job turns the shortcut down, and no trace of the attempt is left."""
    folder, command = tmp_path / "p", [SHSTK_CC, need("clang-19"), "-Wall", "-MD"]
    hidden = {"CCC_OVERRIDE_OPTIONS": f"#+{added}"}
    assert outcome(folder, *command, **hidden) == outcome(folder, *command, *GENERAL_WAY, **hidden)


def test_clang_starts_twice(tmp_path):
    options = project(tmp_path)
    options["env"] |= {"LD_DEBUG": "libs"}
    log = run(SHSTK_CC, need("clang"), "-O2", "-MD", "-c", "in.c/a.c", **options).stderr
    assert len(re.findall(r"transferring control: \S*clang", log)) == 2


def test_a_signal_stops_the_compiler_and_leaves_no_temporary_file(tmp_path):
    options = project(tmp_path)
    os.mkfifo(tmp_path / "waits.c")
    with (
        subprocess.Popen([SHSTK_CC, need("clang"), "-c", "waits.c"], **options) as launcher,
        open(tmp_path / "waits.c", "wb", buffering=0) as source,
    ):
        launcher.terminate()
        assert launcher.wait() == -signal.SIGTERM
        with pytest.raises(BrokenPipeError):
            source.write(b";")
    assert not list((tmp_path / "tmp").iterdir())

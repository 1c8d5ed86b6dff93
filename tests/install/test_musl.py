"""Building and installing where there is musl."""

import os

import pytest

from support import musl
from support.compilers import build_environment
from support.tools import BUILD, ROOT, TRIPLET, need, run

pytestmark = pytest.mark.native

READERS_HEADERS = (
    *("dwarf.h", "elfutils", "gelf.h", "libelf.h", "jansson.h", "jansson_config.h", "Zycore"),
    *("Zydis", "libdeflate.h", "lz4.h", "lz4frame.h", "lzma", "lzma.h", "zconf.h", "zlib.h"),
    *("zstd.h", "zstd_errors.h"),
)


def make(*arguments):
    return run("make", "-s", "-C", ROOT, *arguments, env=build_environment(), timeout=600)


def test_the_runtime_for_musl_is_installed_found_and_removed(tmp_path):
    prefix, program = tmp_path / "prefix", tmp_path / "deaths"
    settings = [f"BUILD={os.path.relpath(BUILD, ROOT)}", f"PREFIX={prefix}"]
    make("install", *settings)
    run(prefix / "bin/shstk-cc", need("musl-gcc"), musl.FOLDER / "deaths.c", "-o", program)
    assert f"[{prefix}/lib/shstk/musl]" in run(need("readelf"), "-d", program).stdout
    run(program, "none", env={"LD_LIBRARY_PATH": prefix / "lib"})
    make("uninstall", *settings)
    assert [path for path in prefix.rglob("*") if "shstk" in path.name] == []


def test_a_broken_musl_gcc_fails_nothing(tmp_path):
    broken = tmp_path / "musl-gcc"
    broken.write_text(
        f'#!/bin/sh\ncase " $* " in *" -c "*) exit 1;; esac\nexec {need("musl-gcc")} "$@"\n'
    )
    broken.chmod(0o755)
    result = make("musl-runtime", f"BUILD={tmp_path}", f"MUSL_CC={broken}")
    assert "The runtime for musl is left out" in result.stdout


@pytest.mark.slow
def test_every_program_compiles_against_musls_headers(tmp_path):
    headers = musl.borrowed_headers(tmp_path / "headers", *READERS_HEADERS)
    (tmp_path / "headers/sys").mkdir()
    (tmp_path / "headers/sys/queue.h").symlink_to(f"/usr/include/{TRIPLET}/sys/queue.h")
    folders = ("common", "coredump", "symbolize", "runtime/cc", "runtime/run")
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.c")]
    flags = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-DWITH_BFD=0"]
    flags += ['-DSHSTK_VERSION=""', '-DSHSTK_LIBDIR_FROM_BINDIR=""', f"-I{BUILD}/obj", "-I."]
    sources = [path for path in sources if not path.match("runtime/run/*/*")]
    run(need("musl-gcc"), *flags, headers, "-include", "common/musl.h", *sources, cwd=ROOT)

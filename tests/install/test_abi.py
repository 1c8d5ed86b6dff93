"""What later releases must keep: the exported symbols, and the public headers' layouts."""

import re
from pathlib import Path

import pytest

from support.runtime import pkg_config
from support.tools import ARCH, BUILD, LOADER, PROGRAMS, ROOT, need, run

RELEASED = Path(__file__).with_name("symbols.txt")
LAYOUT = PROGRAMS / "install" / "layout.c"


def exported(library):
    listing = run("nm", "--dynamic", "--defined-only", library).stdout
    return {line.split()[2] for line in listing.splitlines()}


def test_the_library_exports_what_was_released_and_wrappers_of_libc():
    """A new function goes into symbols.txt, under a new version.

    One that only one architecture has is followed by its name. A wrapper is listed if it has a
    version of ours, for programs then ask for that.
    """
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    wrappable = {symbol.split("@")[0] for symbol in exported(libc)}
    symbols = {name for name in exported(BUILD / "libshstk.so") if not name.startswith("GLIBC_")}
    own = {name for name in symbols if "SHSTK_" in name or name.split("@")[0] not in wrappable}
    lines = (line.split() for line in RELEASED.read_text().splitlines())
    assert sorted(own) == [name for name, *only_on in lines if only_on in ([], [ARCH])]


def test_the_static_library_keeps_to_its_own_names():
    listing = run("nm", "--defined-only", "--extern-only", BUILD / "libshstk.a").stdout
    names = re.findall(r"^\w+ [A-Z] (\S+)", listing, re.MULTILINE)
    assert "shstk_capture" in names
    assert [
        name for name in names if not re.match(r"_?shstk_|__wrap_|__real_|DW\.ref\.", name)
    ] == []


@pytest.mark.parametrize("name", ["libshstk.so", "shstk-run"])
def test_the_runtime_needs_only_libc_and_libgcc(name):
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", BUILD / name).stdout))
    needed -= {"libgcc_s.so.1", LOADER}
    assert needed == {"libc.so.6"}


def test_layouts_and_constants_are_as_released():
    run("gcc", "-fsyntax-only", f"-I{ROOT / 'runtime/abi'}", LAYOUT)


def test_every_public_struct_is_held_to_its_layout():
    headers = "".join(
        (ROOT / "runtime/abi" / name).read_text()
        for name in ["shstk.h", "registry.h", "crash_record.h"]
    )
    held = re.findall(r"^SIZE\((\w+)", LAYOUT.read_text(), re.MULTILINE)
    assert set(re.findall(r"^struct (\w+) \{", headers, re.MULTILINE)) == set(held)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("language", "standard"), [("c", "c99"), ("c++", "c++11"), ("c++", "c++20")]
)
def test_the_headers_compile_and_link(compiler, language, standard, tmp_path):
    strict = [f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
    source = ["-x", language, PROGRAMS / "install" / "every_call.c", "-x", "none"]
    source.append(f"-I{ROOT / 'runtime/abi'}")
    output = tmp_path / "every-call"
    run(need(compiler), *strict, *source, *pkg_config("--cflags", "--libs", "shstk"), "-o", output)
    assert "{{{bt:0:" in run(output).stdout

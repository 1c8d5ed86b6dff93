"""What later releases of libshstk-trace must keep, and that Python's view of it is true."""

import ctypes
import re
from pathlib import Path

import pytest

from shstk import _binding
from support.runtime import pkg_config
from support.tools import BUILD, ROOT, need, run

RELEASED = Path(__file__).with_name("abi.txt")
LIBRARY = BUILD / "libshstk-trace.so"


def layout():
    """Facts of the header, each as a C expression that is true."""
    for name, value in vars(_binding).items():
        if type(value) is int:
            yield f"SHSTK_{name} == {value}"
        elif isinstance(value, type) and ctypes.Structure in value.__bases__:
            struct = "struct shstk" + re.sub("[A-Z]", r"_\g<0>", name).lower()
            for field, _ in value._fields_:
                place = getattr(value, field)
                yield f"FIELD({struct}, {field}, {place.offset}, {place.size})"


def exported():
    listing = run("nm", "--dynamic", "--defined-only", LIBRARY).stdout
    return {line.split()[2] for line in listing.splitlines() if " A " not in line}


def test_the_compiler_agrees_with_the_binding():
    source = """#include <shstk/group.h>
    #include <shstk/profile.h>
    #define FIELD(type, name, at, n) offsetof(type, name) == at && sizeof((type *)0)->name == n
    """ + "".join(f'_Static_assert({fact}, "");\n' for fact in layout())
    run("gcc", "-fsyntax-only", "-xc", f"-I{BUILD}", "-", input=source)


def test_it_exports_the_header_and_nothing_else():
    assert {name.partition("@")[0] for name in exported()} == set(_binding.FUNCTIONS)


def test_all_is_as_released():
    """What is new goes into abi.txt. No line ever changes or leaves it."""
    assert {*layout(), *exported()} == set(RELEASED.read_text().splitlines())


@pytest.mark.native
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_the_header_compiles_beside_the_runtimes(compiler, language, standard, tmp_path):
    source = """#include <shstk/trace.h>
    #include <shstk/group.h>
    #include <shstk/profile.h>
    #include <shstk.h>
    #include <shstk/registry.h>
    int main(void) { return !shstk_register_name(62, 0); }\n"""
    strict = [f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror"]
    flags = pkg_config("--cflags", "--libs", "shstk-trace")
    run(need(compiler), *strict, "-x", language, "-", *flags, "-o", tmp_path / "a", input=source)
    run(tmp_path / "a")


@pytest.mark.native
def test_shstk_bt_needs_nothing_behind_the_header(crashes, tmp_path):
    objects = BUILD / "obj" / "tools"
    own = [objects / f"{path.relative_to(ROOT)}.o" for path in ROOT.glob("coredump/cli/*.c")]
    helpers = "array complain error text"
    own += [objects / f"common/{name}.c.o" for name in helpers.split()]
    run("gcc", *own, *pkg_config("--libs", "shstk-trace"), "-o", tmp_path / "bt")
    core = crashes("text_overflow").core
    assert run(tmp_path / "bt", core).stdout == run(BUILD / "shstk-bt", core).stdout

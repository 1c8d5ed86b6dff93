"""Loads that fail late, where the loader catches and raises again, or inside another load."""

import pytest

from support.cases import cet_loader
from support.runtime import compile_linked
from support.tools import need, run

CONSTRUCTOR = """
    #include <dlfcn.h>
    __attribute__((constructor)) void nest(void) { dlopen("./unresolved.so", RTLD_NOW); }"""


def library(folder, name, source, *flags):
    command = [need("gcc"), "-shared", "-fPIC", "-xc", "-", "-xnone", *flags, "-o", name]
    run(*command, input=source, cwd=folder)


@pytest.mark.parametrize("glibc", ["system", "cet"])
def test_every_stage_of_failure(machine, cet_glibc, tmp_path, glibc):
    compile_linked("runtime/loads.c", tmp_path / "loads")
    library(tmp_path, "unresolved.so", "void absent(void); void f(void) { absent(); }")
    library(tmp_path, "gone.so", "void absent(void) {}")
    library(tmp_path, "orphan.so", "void absent(void); void f(void) { absent(); }", "gone.so")
    library(tmp_path, "nesting.so", CONSTRUCTOR)
    (tmp_path / "gone.so").unlink()
    (tmp_path / "text.so").write_text("not a library\n" * 10)

    loader = cet_loader(cet_glibc) if glibc == "cet" else ""
    names = "./unresolved.so ./orphan.so ./text.so ./nesting.so"
    result = machine.run(f"SHSTK_ENABLE=1 {loader} ./loads {names}", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "failed failed failed loaded ")

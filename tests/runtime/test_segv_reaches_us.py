"""A correct program survives a refused return, however it blocks or handles SIGSEGV."""

import pytest

from support import cases
from support.runtime import compile_linked
from support.tools import compile_program

SOURCES = ("blocked.c",)


@pytest.fixture(scope="module", params=["dynamic", "static"])
def results(request, machine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("blocked")
    objects = cases.compile_cases(folder, "-O2", *cases.UNAWARE_FLAGS, sources=SOURCES)
    flags = ["-static"] * (request.param == "static")
    cases.link_cases(objects, folder / "cases", "shstk", *flags, compiler="gcc")
    return cases.run_each(machine, folder, "./cases --enable", cases.names(SOURCES))


@pytest.mark.parametrize("name", cases.names(SOURCES))
def test_it_is_never_really_blocked(results, name):
    assert results[name] == (0, "passed with hardware\n")


def test_a_later_handler_where_only_a_plugin_or_library_has_the_runtime(machine, tmp_path):
    source, shared = "runtime/late_host.c", ["-shared", "-fPIC"]
    first = compile_linked(source, tmp_path / "first.so", *shared, "-DPLUGIN=1")
    compile_program(source, tmp_path / "second.so", *shared, "-DPLUGIN=2")
    hosts = {
        "lazy": ["-Wl,-z,lazy"],
        "bound": ["-O2", "-fno-plt", "-no-pie", "-Wl,-z,now,-z,relro"],
        "library": ["-O2", "-Wl,--no-as-needed", first],
    }
    for name, flags in hosts.items():
        compile_program(source, tmp_path / name, *flags)
    result = machine.run("; ".join(f"./{name}; echo $?" for name in hosts), cwd=tmp_path)
    assert result.stdout == "failed failed 2\n0\n" * len(hosts)

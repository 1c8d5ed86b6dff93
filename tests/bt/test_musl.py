"""The cores of programs that use musl, whose C library has no CFI."""

import pytest

from support import musl
from support.traces import functions, text, trace

pytestmark = pytest.mark.native
pytest_plugins = ["support.native_cores"]

OWN = {"main", "in_thread", "in_handler", "outer", "middle", "smash"}
CALLERS = {"": ["main"], "thread": ["in_thread"], "handler": ["in_handler", "main"]}


@pytest.fixture(
    scope="module",
    params=[f"{link} {kind}" for link in musl.LINKS for kind in ("plain", "instrumented")],
)
def program(request, tmp_path_factory):
    link, kind = request.param.split()
    output = tmp_path_factory.mktemp("musl") / "deaths"
    flags = ["-fstack-protector-strong", *musl.LINKS[link]]
    return musl.build("deaths.c", output, *flags, instrumented=kind == "instrumented")


@pytest.mark.parametrize("where", CALLERS)
@pytest.mark.parametrize("how", ["null", "assert", "smash"])
def test_the_chain_is_whole(program, dump, how, where):
    report = trace(dump(program, how, *where.split()))
    names = [name for name in functions(report["threads"][0]["frames"]) if name in OWN]
    assert names == [*["smash"] * (how == "smash"), "middle", "outer", *CALLERS[where]]


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("abort", "Signature: SIGABRT in middle < outer < in_thread\n"),
        ("smash", "Cause: __stack_chk_fail stopped the program"),
        ("recurse", "Cause: stack overflow"),
    ],
)
def test_the_cause_in_a_thread(program, dump, how, words):
    assert words in text(dump(program, how, "thread"), status=None)

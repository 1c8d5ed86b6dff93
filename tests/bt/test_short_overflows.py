"""Overflows that reach only a canary or saved registers, and where their bytes came from."""

import functools

import pytest

from support.runtime import compile_soft
from support.tools import compile_program
from support.traces import text, trace

KINDS = {"plain": compile_program, "instrumented": compile_soft}
PROTECTED = "-fstack-protector-strong"
BARE = "-fno-stack-protector", "-fomit-frame-pointer"
both_kinds = pytest.mark.parametrize("kind", KINDS)
both_compilers = pytest.mark.parametrize("compiler", ["gcc", "clang"])


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def program(kind, *flags, compiler="gcc"):
        path = tmp_path_factory.mktemp("short") / "short"
        flags = ["-O2", "-U_FORTIFY_SOURCE", "-pthread", *flags]
        return KINDS[kind]("bt/short_overflows.c", path, *flags, compiler=compiler)

    return program


def findings(core, index=0):
    """The kind and function of each wrong slot, and the suspect."""
    thread = trace("--check", core)["threads"][index]
    check = thread["check"]
    wrong = [(d["kind"], thread["frames"][d["frame"]]["function"]) for d in check["damage"]]
    assert (check["verdict"] == "damaged") == bool(wrong)
    return wrong, check["suspect"] and check["suspect"]["variable"]


def check_of(core):
    return trace("--check", core)["threads"][0]["check"]


@both_kinds
@both_compilers
@pytest.mark.parametrize("how", [("canary", 2), ("canary", 8), ("canary_by_zeros", 8)], ids=str)
def test_a_canary_that_is_not_yet_checked(build, dump, kind, compiler, how):
    core = dump(build(kind, PROTECTED, compiler=compiler), *how)
    assert findings(core) == ([("canary", "spoil_canary")], "name")


@both_kinds
def test_a_canary_in_a_thread_that_did_not_crash(build, dump, kind):
    core = dump(build(kind, PROTECTED), "canary_in_thread", 8)
    assert findings(core, 0) == ([], None)
    assert findings(core, 1) == ([("canary", "spoil_canary")], "name")


@both_kinds
@pytest.mark.parametrize("scenario", ["canary", "new_canary"])
def test_canaries_that_nothing_wrote_over(build, dump, kind, scenario):
    assert findings(dump(build(kind, PROTECTED), scenario)) == ([], None)


@both_kinds
@both_compilers
@pytest.mark.only("x86_64", "elsewhere the return address is saved below the other registers")
@pytest.mark.parametrize(
    ("scenario", "function"),
    [
        ("live_registers", "read_name"),
        ("restored_text", "use_record"),
        ("restored_numbers", "use_record"),
    ],
)
def test_saved_registers(build, dump, kind, compiler, scenario, function):
    core = dump(build(kind, *BARE, compiler=compiler), scenario)
    assert findings(core) == ([("saved-register", function)], "name")
    check = check_of(core)
    assert check["damage"][0]["expected"] is None
    writer = "read_name" if scenario == "restored_numbers" else "write_text"
    assert writer in [each["function"] for each in check["writers"]]
    assert "Stack damaged: the saved register of #" in text("--check", core, status=3)


@both_kinds
@pytest.mark.only("aarch64", "GCC saves registers below the locals there")
def test_the_saved_registers_of_a_caller(build, dump, kind):
    core = dump(build(kind, *BARE), "live_registers")
    assert findings(core) == ([("saved-register", "use_record")], "name")


@both_compilers
@pytest.mark.parametrize("byte", [0, 0x41, 0xFF])
def test_a_register_that_looks_like_a_full_buffer(build, dump, compiler, byte):
    core = dump(build("instrumented", *BARE, compiler=compiler), "full_buffer", byte)
    assert findings(core) == ([], None)


@both_kinds
@pytest.mark.parametrize(
    ("scenario", "area", "variable", "words"),
    [
        ("from_heap", "heap", None, "the heap"),
        ("from_global", "global", "request", "the global request"),
        ("from_constant", "global", None, "the data of short"),
    ],
)
def test_the_source_of_the_bytes(build, dump, kind, scenario, area, variable, words):
    core = dump(build(kind, *BARE), scenario)
    source = check_of(core)["copied_from"]
    assert (source["kind"], source["variable"]) == (area, variable)
    assert 32 <= source["size"] <= 208
    line = f"Likely source: {words}, which has the same {source['size']} bytes"
    assert line in text(core, status=None)


@pytest.mark.parametrize("how", [("from_zeros",), ("from_stack", 0), ("from_stack", 64)], ids=str)
def test_no_source_on_weak_evidence(build, dump, how):
    """In the last case a global has just the bytes that fit in the buffer."""
    check = check_of(dump(build("instrumented", *BARE), *how))
    assert (check["verdict"], check["copied_from"]) == ("damaged", None)


def test_a_write_that_began_in_a_global(build, dump):
    check = check_of(dump(build("instrumented", *BARE), "from_global_below"))
    assert (check["began_outside"]["variable"], check["suspect"]) == ("task", None)


def test_a_dead_frame_of_a_fiber_is_no_origin(build, dump):
    check = check_of(dump(build("instrumented", *BARE), "fiber_with_dead_text"))
    assert check["verdict"] == "damaged"
    assert (check["began_outside"], check["copied_from"]) == (None, None)


@both_compilers
@pytest.mark.only("x86_64", "it names that machine's registers")
def test_text_that_a_bounded_copy_cannot_have_written(dump, tmp_path, compiler):
    flags = ["-O2", "-U_FORTIFY_SOURCE", *BARE]
    program = compile_soft("bt/continued_text.c", tmp_path / "text", *flags, compiler=compiler)
    assert findings(dump(program)) == ([], None)

"""An uncaught C++ exception gives its type, and its what() where the core has that."""

import json

import pytest

from support.runtime import compile_soft
from support.tools import READERS, compile_program, missing, need, run, system_libraries
from support.traces import text, trace

SOURCE = "triage/throws.cc"
STANDARD = ("std::runtime_error", "bad input")
THROWN = {
    "standard": STANDARD,
    "int": ("int", None),
    "plain": ("app::Plain", None),
    "owning": ("app::Owning", "kept in a std::string of the exception's own"),
    "overriding": ("app::Overriding", "overridden"),
    "mixed": ("app::Mixed", "in a virtual base"),
    "choosing": ("app::Choosing", None),  # its code could return either of two texts
    "nested": STANDARD,
    "rethrown": ("std::range_error", "this one is caught"),
    "handler": STANDARD,
    "thread": STANDARD,
    "noexcept": STANDARD,
}


def thrown(core):
    cause = trace("-n1", core)["cause"]
    assert cause["kind"] == "uncaught-exception"
    return cause["exception_type"], cause["message"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    output = tmp_path_factory.mktemp("throws") / "throws"
    return compile_program(SOURCE, output, "-O2", "-pthread")


def test_types_and_texts(program, dump):
    assert {name: thrown(dump(program, name)) for name in THROWN} == THROWN
    kind, message = thrown(dump(program, "library"))
    assert kind == "std::out_of_range"
    assert message.endswith("(which is 7) >= this->size() (which is 2)")


@pytest.mark.parametrize(
    ("compile_one", "compiler", "flags"),
    [(compile_soft, "g++", ["-O0"]), (compile_program, "clang++", ["-O1", "-static"])],
    ids=["soft-O0", "clang-static"],
)
def test_other_builds(compile_one, compiler, flags, dump, tmp_path):
    program = compile_one(SOURCE, tmp_path / "throws", "-pthread", *flags, compiler=compiler)
    assert {name: thrown(dump(program, name)) for name in THROWN} == THROWN


@pytest.mark.native
@pytest.mark.parametrize("arguments", [[], ["rethrown"]])
def test_libcxx(arguments, dump, tmp_path):
    libraries = [system_libraries() / name for name in ("libc++.so.1", "libc++abi.so.1")]
    if not all(path.exists() for path in libraries):
        missing("libc++1-14")
    source, output = "triage/throws_llvm.cc", tmp_path / "throws"
    program = compile_program(source, output, "-O1", "-nostdlib++", *libraries, compiler="clang++")
    assert thrown(dump(program, *arguments)) == STANDARD


@pytest.mark.parametrize("name", ["abort", "terminate"])
def test_an_exception_that_was_caught_is_not_blamed(name, program, dump):
    assert trace(dump(program, name))["cause"] is None


def test_the_signature_has_the_type_and_the_thrower(program, dump):
    cases = [("standard", "one text"), ("standard", "another"), ("handler",)]
    found = {trace(dump(program, *case))["signature"] for case in cases}
    assert found == {"uncaught-exception std::runtime_error in fail() < main"}


def test_the_message_stays_text(program, dump):
    core = dump(program, "standard", "red \x1b[31m\nSignature: forged")
    assert (
        "\nCause: an exception of type std::runtime_error was not caught: red \\x1b[31m\n"
        "  | Signature: forged\n"
    ) in text(core, status=None)


def test_a_saved_report_keeps_the_type(program, dump, tmp_path):
    run(need("strip"), program, "-o", tmp_path / "throws")
    saved = trace(dump(tmp_path / "throws", "handler"))
    assert "fail" not in saved["signature"]
    named = run(READERS / "shstk-symbolize", "--debug-dir", program.parent, input=json.dumps(saved))
    expected = "uncaught-exception std::runtime_error in fail() < main"
    assert json.loads(named.stdout)["signature"] == expected

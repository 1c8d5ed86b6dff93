"""Logs that Docker, journald and logging libraries have wrapped in JSON."""

import json

import pytest

from support.symbols import (
    SOURCES,
    SYMBOLIZE,
    build,
    element,
    inlined_chain,
    trace_log,
)
from support.tools import run

ODD_SOURCES = '/src/"quoted"\\caf\xe9'


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("json") / 'caf\xe9 "\U0001f600" <a>'
    return build("calls.c", folder / "calls", f"-fdebug-prefix-map={SOURCES}={ODD_SOURCES}/x/..")


@pytest.fixture(scope="module", params=["as it is", "escaped"])
def log(request, program):
    escaped = "".join(
        chr(byte) if byte < 0x80 else f"\\x{byte:02x}" for byte in bytes(program.path)
    )
    return trace_log(program, escaped if request.param == "escaped" else None)


def wrap(message, **options):
    return json.dumps({"size": '3.5"', "log": message, "stream": "stderr"}, **options)


WRITERS = {
    "ASCII": wrap,
    "UTF-8": lambda message: wrap(message, ensure_ascii=False),
    "escaped slashes": lambda message: wrap(message).replace("/", "\\/").replace("<", "\\u003c"),
    "pretty": lambda message: wrap(message, indent="\t", separators=(",", " : ")),
}


def expected_names():
    calls = [f"in {name} at {ODD_SOURCES}/calls.c:{line}" for name, line in inlined_chain()]
    return ", inlined ".join(calls)


def symbolize(text, *options):
    result = run(SYMBOLIZE, *options, input=text)
    assert not result.stderr
    return result.stdout


@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
def test_a_whole_trace_in_one_string(log, writer):
    named = json.loads(symbolize(writer(log), "--color=always"))
    assert named["log"].endswith(expected_names() + "\n")


def test_json_within_json(log):
    lines = symbolize("".join(wrap(wrap(line) + "\n") + "\n" for line in log.splitlines()))
    messages = [json.loads(json.loads(line)["log"])["log"] for line in lines.splitlines()]
    assert messages[:-1] == log.splitlines()[:-1]
    assert messages[-1].endswith(expected_names())


def test_a_quote_in_a_plain_log_changes_nothing(log):
    shown = symbolize("".join(f'a 3.5" disk, "ok": {line}\n' for line in log.splitlines()))
    assert f"at {ODD_SOURCES}/calls.c" in shown


def test_bare_addresses_after_an_escape(program, tmp_path):
    (tmp_path / "maps").write_text(program.maps)
    message = f"leak\n{program.addresses['inlined']:#x}\n"
    named = json.loads(symbolize(wrap(message), "--maps", tmp_path / "maps"))
    assert named["log"].endswith(expected_names() + "\n")


@pytest.mark.parametrize(
    "broken", ["{{{module:0:/opt/ser", element("bt", 0, "0x12 34"), "{{{mmap:0x"]
)
def test_markup_that_cannot_be_used(broken):
    log = f"{wrap('start')}\n{wrap(broken)}\n{wrap(broken)}\n"
    result = run(SYMBOLIZE, input=log)
    assert result.stdout == log
    (warning,) = result.stderr.splitlines()
    assert "line 2 has markup that is malformed" in warning

"""A report from a machine with no debug files, named later by shstk-symbolize."""

import json
import os
import re

import pytest

from support.bugs import SOURCE, build_bugs, crash
from support.tools import ARCH, READERS, line_of, need, run
from support.traces import SHSTK_BT, functions, parse_report, trace

SYMBOLIZE = READERS / "shstk-symbolize"


@pytest.fixture
def stripped(tmp_path):
    """The program with no symbols, and its debug file in `symbols`."""
    program = build_bugs("soft-O2", tmp_path / "server")
    (tmp_path / "symbols").mkdir()
    run(need("objcopy"), "--only-keep-debug", program, tmp_path / "symbols/kept.debug")
    run(need("strip"), program)
    return program


def save(core, *options):
    return run(SHSTK_BT, "--json", *options, core, status=None).stdout


def fill_in(report, *options, status=0):
    return run(SYMBOLIZE, *options, input=report, status=status)


def test_it_says_which_process_and_which_builds(stripped, dump):
    core = crash(dump, stripped, "null")
    report = trace(core)
    (thread,) = report["threads"]
    assert (report["pid"], report["architecture"]) == (thread["tid"], ARCH)
    assert (report["time"], thread["name"]) == (None, "bugs")
    (module,) = (each for each in report["modules"] if each["path"] == str(stripped))
    assert f"Build ID: {module['build_id']}\n" in run(need("readelf"), "-n", stripped).stdout
    start, end, bias = (int(module[key], 16) for key in ("start", "end", "bias"))
    pc, offset = (int(thread["frames"][0][key], 16) for key in ("pc", "offset"))
    assert start <= pc == bias + offset < end
    assert trace("--time=1798531200", core)["time"] == "2026-12-29T08:00:00Z"


def test_the_time_that_systemd_coredump_notes(stripped, dump):
    core = crash(dump, stripped, "null")
    try:
        os.setxattr(core, "user.coredump.timestamp", b"1798531200123456")
    except OSError:
        pytest.skip("needs a file system with extended attributes")
    assert trace(core)["time"] == "2026-12-29T08:00:00Z"


def test_it_comes_out_as_it_would_have_with_the_debug_file(stripped, dump, tmp_path):
    cores = [crash(dump, stripped, bug) for bug in ("null", "caught", "assert", "recurse", "name")]
    symbols = ["--debug-dir", tmp_path / "symbols"]
    saved = [save(core, "--compare") for core in cores]
    expected = [trace("--compare", *symbols, core) for core in cores]
    stripped.unlink()
    for before, direct in zip(saved, expected, strict=True):
        assert "look_up" not in before
        result = fill_in(before, *symbols)
        after = parse_report(result.stdout)
        (ours,), (theirs,) = after["threads"], direct["threads"]
        for key in ("frames", "refused_return", "compare"):
            assert ours[key] == theirs[key]
        assert ours["check"]["damage"] == theirs["check"]["damage"]
        assert after["cause"]["instruction"] == direct["cause"]["instruction"]
        # On Arm it takes the debug file and the core together to tell whose buffer it was.
        if ARCH == "x86_64" or not theirs["check"]["suspect"]:
            assert after["signature"] == direct["signature"]
        assert fill_in(result.stdout, *symbols).stdout == result.stdout
    first = parse_report(fill_in(saved[0], *symbols).stdout)["threads"][0]["frames"][0]
    assert (first["function"], first["line"]) == ("store", line_of(SOURCE, "store"))


def test_many_in_one_file_and_after_other_tools(stripped, dump, tmp_path):
    report = json.loads(save(crash(dump, stripped, "null")))
    report['ticket\x1b"'] = {"cost": 1.5, "title": ""}
    symbols = ["--debug-dir", tmp_path / "symbols"]
    one = fill_in(json.dumps(report), *symbols).stdout
    assert fill_in(f"{json.dumps(report)}\n" * 3, *symbols).stdout == one * 3
    reordered = fill_in(json.dumps(report, sort_keys=True), "--report", *symbols).stdout
    assert json.loads(reordered) == json.loads(one)
    assert json.loads(one)['ticket\x1b"'] == {"cost": 1.5, "title": ""}
    assert functions(json.loads(one)["threads"][0]["frames"])[:2] == ["store", "look_up"]


def test_another_build_gives_no_names(stripped, dump):
    saved = save(crash(dump, stripped, "null"))
    build_bugs("soft-O0", stripped.parent)
    result = fill_in(saved)
    assert json.loads(result.stdout) == json.loads(saved)
    assert "another build" in result.stderr


def test_with_no_build_id_the_user_must_vouch_for_the_file(dump, tmp_path):
    program = build_bugs("soft-O2", tmp_path, "-Wl,--build-id=none")
    whole = program.read_bytes()
    run(need("strip"), program)
    saved = save(crash(dump, program, "null"))
    program.write_bytes(whole)
    refused = fill_in(saved)
    assert "had no build ID" in refused.stderr
    assert "look_up" not in refused.stdout
    assert "look_up" in fill_in(saved, "--sysroot=/").stdout


def test_bad_reports(stripped, dump, tmp_path):
    saved = save(crash(dump, stripped, "name"), "--compare")
    result = fill_in(saved + saved[:500], status=2)
    assert json.loads(result.stdout)["pid"] == json.loads(saved)["pid"]
    line = int(re.search(r"line (\d+): the report is cut short", result.stderr)[1])
    assert line == (saved + saved[:500]).count("\n") + 1
    assert "no report of schema 1" in fill_in("[1]", "--report", status=2).stderr

    old = {key: value for key, value in json.loads(saved).items() if key != "modules"}
    result = fill_in(json.dumps(old))
    assert (json.loads(result.stdout), "lists no modules" in result.stderr) == (old, True)

    # Each field in turn holds something of another shape.
    spoiled = "".join(
        re.sub(rf'"{key}": ', f'"{key}": {value}, "was": ', saved)
        for key in set(re.findall(r'"(\w+)": ', saved)) - {"schema", "threads"}
        for value in ("-7", '"0xffffffffffffffff"', "[null]")
    )
    result = fill_in(spoiled, "--report", "--debug-dir", tmp_path / "symbols")
    assert result.stdout.count('"schema": 1') == spoiled.count('"schema": 1')


def test_a_json_log_is_still_a_log():
    log = '{"schema": 1, "message": "started"}\nplain text\n'
    assert fill_in(log).stdout == log

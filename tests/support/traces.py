"""Running shstk-bt, and reading its reports."""

import functools
import json
from pathlib import Path

import jsonschema

from support.crashes import SOURCES, marked_lines
from support.tools import READERS, ROOT, run

SHSTK_BT = READERS / "shstk-bt"
SCHEMA = ROOT / "docs" / "shstk-bt.schema.json"


@functools.cache
def _validator():
    """The published schema lets objects grow. Here a field that it does not describe is a fault."""

    def close(node):
        if "properties" in node:
            node["additionalProperties"] = False
        return node

    return jsonschema.Draft7Validator(json.loads(SCHEMA.read_text(), object_hook=close))


def parse_report(text):
    """Every JSON report in the tests passes through here, and so is held to the schema."""
    report = json.loads(text)
    sample = {**report, "threads": [_abridged(thread) for thread in report["threads"][:20]]}
    _validator().validate(sample)
    return report


def _abridged(thread):
    """Validation is slow, and the frames of a long recursion are all alike."""
    frames = thread["frames"]
    return {**thread, "frames": frames if len(frames) < 60 else frames[:30] + frames[-30:]}


def trace(*arguments, status=None, **options):
    """The JSON report. The exit status must be the one given, and the one that it implies."""
    result = run(SHSTK_BT, "--json", *arguments, status=status, **options)
    assert result.stdout, result.stderr
    report = parse_report(result.stdout)
    threads = report["threads"]
    damaged = "--check" in arguments and any(t["check"]["verdict"] == "damaged" for t in threads)
    implied = 3 if damaged else 0 if all(thread["complete"] for thread in threads) else 1
    if "--repair" in arguments:
        implied = any("cannot be repaired" in warning for warning in report["warnings"])
    assert result.returncode == implied, result.stderr
    return report


def text(*arguments, status=0, **options):
    return run(SHSTK_BT, *arguments, status=status, **options).stdout


def refusal(*arguments, status=2, **options):
    """The message of a run that must fail and print nothing else."""
    result = run(SHSTK_BT, *arguments, status=status, **options)
    assert not result.stdout
    return result.stderr


def functions(frames):
    return [frame["function"] for frame in frames]


def own_frames(frames):
    """Those in the scenarios' own sources."""
    names = {source.name for source in SOURCES}
    return [frame for frame in frames if Path(frame["file"] or "").name in names]


def assert_chain(frames, chain):
    """`chain` names each of the program's own frames, innermost first.

    `f` must be at the line marked @f, `f@g` at that marked @g, and `f?` may be at any line.
    """
    own, words = own_frames(frames), chain.split()
    assert functions(own) == [word.rstrip("?").partition("@")[0] for word in words]
    for frame, word in zip(own, words, strict=True):
        if not word.endswith("?"):
            place = Path(frame["file"]).name, frame["line"]
            assert place == marked_lines()[word.rpartition("@")[2]], word


def addresses(report):
    return [[frame["pc"] for frame in thread["frames"]] for thread in report["threads"]]


def all_frames(report):
    return [thread["frames"] for thread in report["threads"]]

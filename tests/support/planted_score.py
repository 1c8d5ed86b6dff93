"""Cores of the planted bugs in four builds, and the score of their suspects and writers."""

import json
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from support import planted, planted_sanitizer
from support.tools import READERS, run

BUILDS = {
    "plain-none": {"hardened": False, "software": False},
    "plain-software": {"hardened": False, "software": True},
    "hardened-none": {"hardened": True, "software": False},
    "hardened-software": {"hardened": True, "software": True},
}
MEASURES = (
    "Cores",
    "First suspect right",
    "Writer in first three",
    "First writer right",
    "Lone suspect wrong",
    "Lone writer wrong",
    "No suspect",
    "No writer",
    "No crash",
)


def prepare(program, top):
    """Leaves the source, builds, cores and truth.json in `top`/`program`, unless they are there."""
    folder = top / program
    if (folder / "truth.json").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "sanitizer").mkdir(parents=True)
    files = planted.plant(program, folder / "source")
    truths = planted_sanitizer.truths(program, files, folder / "sanitizer")
    for name, options in BUILDS.items():
        place = folder / name
        place.mkdir()
        command = planted.compiler(**options)
        objects = planted.compile_with(command, program, files, place)
        planted.crash_quickly(program, planted.link_with(command, program, objects, place))
    for path in folder.glob("*/*.o"):
        path.unlink()
    (folder / "truth.json").write_text(json.dumps(truths, indent=1))


def _place(frame):
    return f"{Path(frame['file'] or '?').name}:{frame['line']}"


def _name(buffer):
    return f"{buffer['variable']} in {buffer['function']}"


@dataclass
class Case:
    core: Path
    truth: dict
    check: dict | None  # None where the run did not crash

    def suspects(self):
        listed = [self.check["suspect"], *self.check["other_suspects"]]
        return [_name(each) for each in listed if each]

    def score(self):
        if self.check is None:
            return Counter(["No crash"])
        suspects = [each == _name(self.truth) for each in self.suspects()]
        lines = {_place(frame) for frame in self.truth["write"]}
        writers = [_place(each) in lines for each in self.check["writers"]]
        holds = (
            True,
            any(suspects[:1]),
            any(writers[:3]),
            any(writers[:1]),
            suspects == [False],
            writers == [False],
            not suspects,
            not writers,
            False,
        )
        return Counter(name for name, held in zip(MEASURES, holds, strict=True) if held)

    def is_miss(self):
        score = self.score()
        return score["Cores"] and not (score["First suspect right"] and score["First writer right"])

    def describe(self):
        def calls(frames):
            return [f"{each['function']} {_place(each)}" for each in frames]

        write = [*filter(None, [self.truth["callee"]]), *calls(self.truth["write"])]
        writers = self.check["writers"]
        ours = [
            f"{c} ({w['callee'] or 'store'})" for c, w in zip(calls(writers), writers, strict=True)
        ]
        return (
            f"{self.core}: {self.check['verdict']}; {', '.join(list(self.score())[1:])}\n"
            f"  true buffer: {_name(self.truth)}\n"
            f"  suspects:    {'; '.join(self.suspects())}\n"
            f"  true write:  {' < '.join(write)}\n"
            f"  writers:     {'; '.join(ours)}"
        )


def cases(program, build, top):
    found = []
    for name, truth in json.loads((top / program / "truth.json").read_text()).items():
        core = top / program / build / f"{name}.core"
        check = None
        if core.exists():
            command = [READERS / "shstk-bt", "--json", "-e", core.with_name(program), core]
            check = json.loads(run(*command, status=None).stdout)["threads"][0]["check"]
        found.append(Case(core, truth, check))
    return found


def total(some_cases):
    return sum((case.score() for case in some_cases), Counter())

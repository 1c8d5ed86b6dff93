"""How a bug is described: as edits to a real program's source, and a run that meets it."""

import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Edit:
    """In `file`, the first `old` after `after` becomes `new`.

    There `@` stands for `old`. `SELECTED` is true where the bug is selected. So is `BUG(buffer)`,
    which also records the stack in a build that has the recorder.
    """

    file: str
    after: str
    old: str
    new: str

    def apply(self, folder, number=None):
        path = folder / self.file
        text = path.read_text(encoding="latin-1")
        assert self.old in text.partition(self.after)[1] + text.partition(self.after)[2], self
        start = text.index(self.old, text.index(self.after))
        new = re.sub(r"\bBUG\(", f"PLANTED({number}, ", self.new)
        new = new.replace("SELECTED", f"(planted_bug == {number})").replace("@", self.old)
        path.write_text(text[:start] + new + text[start + len(self.old) :], encoding="latin-1")


@dataclass(frozen=True)
class Bug:
    name: str
    variable: str  # the local that overflows
    trigger: str  # the arguments, as a shell takes them, or a script for a program that runs one
    stdin: str  # the name of an input
    edits: list


@dataclass(frozen=True)
class Program:
    source: Callable[[], Path]  # gives the folder of the C files and headers
    bugs: list
    left_out: str = ""  # the C files there that are no part of the program
    flags: tuple = ()  # for the compiler and the linker
    edits: tuple = ()  # those that are no bug
    inputs: Callable[[], dict] = dict  # gives the bytes of its own inputs, by name
    runs_scripts: bool = False
    renamed: dict = field(default_factory=dict)  # further files of the source, and their new names
    environment: tuple = ()  # assignments for each run


def bug(name, variable, trigger, *edits, stdin="empty"):
    return Bug(name, variable, trigger, stdin, [Edit(*edit) for edit in edits])


def unchecked(file, after, check):
    """An `if` statement that is passed over."""
    return file, after, check, "if (SELECTED) {} else @"


def prose(length):
    """Text that does not repeat itself."""
    words = ["shadow", "stack", "of", "the", "thread", "returns", "to", "its", "caller"]
    return " ".join(random.Random(length).choices(words, k=length)).encode()[:length]


def bound(file, after, condition, buffer, wrong):
    """A loop that runs on to the wrong bound."""
    index, _, right = condition.partition("<")
    return file, after, condition, f"{index}< (BUG({buffer}) ? {wrong} : {right})"

"""Groups of cores and profiles, with the fields of `shstk-bt --json --group` and `--sample`."""

import json
from dataclasses import dataclass, field

from . import _binding
from ._library import library, written
from .results import Report, converter


@dataclass(frozen=True, slots=True)
class Group:
    signature: str
    count: int
    cores: tuple[str, ...]
    example: str
    report: Report
    """Of the example's crashing thread."""


@dataclass(frozen=True, slots=True)
class Failure:
    core: str
    error: str


@dataclass(frozen=True, slots=True)
class Uncrashed:
    input: str
    ending: str
    """One of "exited", "killed" and "timed-out"."""
    status: int | None
    """The exit status, or the signal."""


@dataclass(frozen=True, slots=True)
class Groups:
    schema: int
    groups: tuple[Group, ...]
    """The largest comes first."""
    failures: tuple[Failure, ...]
    uncrashed: tuple[Uncrashed, ...] = ()


@dataclass(frozen=True, slots=True)
class Culprit:
    """A function that misleads an ordinary walk, or a module with the sum of its functions."""

    module: str | None
    samples: int
    percent: float
    reason: str
    explanation: str
    remedy: str
    function: str | None = None


@dataclass(frozen=True, slots=True)
class WalkAudit:
    wrong: int
    percent: float
    modules: tuple[Culprit, ...]
    functions: tuple[Culprit, ...]


@dataclass(frozen=True, slots=True)
class Audit:
    judged: int
    frame_pointers: WalkAudit
    unwind_rules: WalkAudit


@dataclass(frozen=True, slots=True)
class PartialReason:
    samples: int
    reason: str


@dataclass(frozen=True, slots=True)
class Stack:
    samples: int
    functions: tuple[str, ...]
    """From the innermost out."""


@dataclass(frozen=True, slots=True)
class Profile:
    schema: int
    pid: int
    executable: str | None
    command: str | None
    seconds: float
    rate: int
    process_ended: bool
    interrupted: bool
    ticks: int
    missed_ticks: int
    samples: int
    lost_samples: int
    partial: int
    partial_reasons: tuple[PartialReason, ...]
    compare: Audit | None
    stacks: tuple[Stack, ...]
    warnings: tuple[str, ...]
    text: str = field(repr=False)
    """What `shstk-bt --sample` prints; the next is the same with `--folded`."""
    folded: str = field(repr=False)


def read_groups(handle: int) -> Groups:
    text = written(lambda stream: library().shstk_groups_write(handle, stream))
    groups: Groups = converter(Groups)(json.loads(text))
    return groups


def read_profile(handle: object) -> Profile:
    def as_text(form: int) -> str:
        return written(lambda stream: library().shstk_profile_write(handle, stream, form, 0))

    fields = json.loads(as_text(_binding.PROFILE_JSON))
    fields.update(text=as_text(_binding.PROFILE_TEXT), folded=as_text(_binding.PROFILE_FOLDED))
    profile: Profile = converter(Profile)(fields)
    return profile

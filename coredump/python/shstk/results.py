"""The results. shstk-bt.schema.json describes each field; here an address is an integer."""

import dataclasses
import functools
import json
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Site:
    """An address in the program's code."""

    pc: int
    module: str | None
    offset: int | None
    function: str | None
    file: str | None
    line: int | None
    exact: bool = dataclasses.field(default=False, kw_only=True)
    folded_with: str | None = dataclasses.field(default=None, kw_only=True)


@dataclass(frozen=True, slots=True)
class Frame(Site):
    """One call. An inlined call is a frame of its own, with the pc of the frame that holds it."""

    source: str
    inlined: bool
    gap_before: bool
    abandoned: bool = False
    overwritten: bool = False
    gap_bytes: int | None = None
    other_pcs: tuple[int, ...] = ()
    returning: bool = False


@dataclass(frozen=True, slots=True)
class Instruction(Site):
    text: str | None


@dataclass(frozen=True, slots=True)
class Signal:
    name: str
    code: str | None


@dataclass(frozen=True, slots=True)
class ExhaustedStack:
    size: int | None
    depth: int
    recursion: tuple[Site, ...]
    large_frame: Site | None
    large_frame_size: int | None


@dataclass(frozen=True, slots=True)
class Cause:
    """Why the program died."""

    kind: str
    summary: str | None
    message: str | None
    instruction: Instruction | None
    access: str | None
    address: int | None
    stack: ExhaustedStack | None
    in_handler: bool
    exception_type: str | None = None


@dataclass(frozen=True, slots=True)
class SignatureBasis:
    """Where in the first thread a signature's functions were sought."""

    frame: int
    function: str | None
    ignore: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ShadowStack:
    kind: str
    pointer: int | None


@dataclass(frozen=True, slots=True)
class RefusedReturn:
    """A return that the processor or the exit hook stopped."""

    cause: str
    expected: Site | None
    found: Site | None


@dataclass(frozen=True, slots=True)
class Damage:
    """One wrong slot of the ordinary stack."""

    frame: int
    kind: str
    slot: int
    expected: int | None
    found: int
    text: str | None


@dataclass(frozen=True, slots=True)
class Overwritten:
    """A range of the ordinary stack, and at most its first 256 bytes."""

    address: int
    size: int
    bytes: bytes | None


@dataclass(frozen=True, slots=True)
class Origin:
    """A place outside the stack that an overflow came from."""

    kind: str
    address: int
    size: int | None
    module: str | None
    variable: str | None


@dataclass(frozen=True, slots=True)
class Suspect:
    """A local buffer that may have overflowed."""

    variable: str
    function: str | None
    frame: int
    type: str | None
    address: int | None
    size: int | None
    file: str | None
    line: int | None
    overrun: int


@dataclass(frozen=True, slots=True)
class Writer(Site):
    """A store, or a call into a library, that may have written the overflow."""

    callee: str | None
    observed: bool
    callers: tuple[Site, ...]


@dataclass(frozen=True, slots=True)
class Check:
    """The ordinary stack, compared with the shadow stack."""

    verdict: str
    reason: str | None
    reason_code: str | None
    checked: int
    total: int
    damage: tuple[Damage, ...]
    suspect: Suspect | None
    other_suspects: tuple[Suspect, ...]
    overwritten: Overwritten | None = None
    writers: tuple[Writer, ...] = ()
    began_outside: Origin | None = None
    copied_from: Origin | None = None


@dataclass(frozen=True, slots=True)
class Departure:
    """Where an ordinary unwinder first differs from the trace."""

    frame: int
    reason: str
    explanation: str
    culprit: int
    function: str | None
    module: str | None


@dataclass(frozen=True, slots=True)
class Walk:
    frames: tuple[Site, ...]
    departure: Departure | None


@dataclass(frozen=True, slots=True)
class Comparison:
    frame_pointers: Walk
    unwind_rules: Walk


@dataclass(frozen=True, slots=True)
class ScannedWord:
    """A word of the stack that recovery has considered as a return address."""

    slot: int
    value: int
    module: str | None
    function: str | None
    taken: bool
    reason: str
    explanation: str


@dataclass(frozen=True, slots=True)
class Thread:
    tid: int
    crashed: bool
    shadow_stack: ShadowStack | None
    complete: bool
    incomplete_reason: str | None
    incomplete_code: str | None
    refused_return: RefusedReturn | None
    frames: tuple[Frame, ...]
    frames_omitted: int
    gap_after: bool
    candidates: tuple[Frame, ...]
    check: Check
    compare: Comparison | None
    name: str | None = None
    scanned_words: tuple[ScannedWord, ...] = ()


@dataclass(frozen=True, slots=True)
class Module:
    """The program, a library or the vDSO."""

    path: str
    build_id: str | None
    start: int
    end: int
    bias: int


@dataclass(frozen=True, slots=True)
class Report:
    """All the results of a snapshot, as plain values that can be compared and pickled."""

    schema: int
    executable: str | None
    command: str | None
    signal: Signal | None
    fault_address: int | None
    cause: Cause | None
    threads: tuple[Thread, ...]
    warnings: tuple[str, ...]
    signature: str | None = None
    pid: int | None = None
    architecture: str | None = None
    time: str | None = None
    modules: tuple[Module, ...] = ()
    signature_basis: SignatureBasis | None = None


@functools.cache
def converter(kind: Any) -> Callable[[Any], Any]:
    """From JSON to one of the types above. Fields that a newer library adds are passed over."""
    if isinstance(kind, types.UnionType):
        present = converter(typing.get_args(kind)[0])
        return lambda value: None if value is None else present(value)
    if typing.get_origin(kind) is tuple:
        item = converter(typing.get_args(kind)[0])
        return lambda values: tuple(map(item, values))
    if dataclasses.is_dataclass(kind):
        fields = {name: converter(each) for name, each in typing.get_type_hints(kind).items()}
        return lambda value: kind(
            **{name: convert(value[name]) for name, convert in fields.items() if name in value}
        )
    if kind is int:
        return lambda value: int(value, 16) if isinstance(value, str) else value
    if kind is bytes:
        return bytes.fromhex
    return lambda value: value


def parse(text: str) -> Report:
    """From the output of `shstk-bt --json`."""
    report: Report = converter(Report)(json.loads(text))
    return report

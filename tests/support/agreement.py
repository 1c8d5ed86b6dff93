"""Compares shstk-symbolize with llvm-symbolizer, and says of each difference why it is there."""

import bisect
import json
import random
import re
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

from support.symbols import SYMBOLIZE, build_id
from support.tools import need, run

LLVM = "llvm-symbolizer-19"

SAME = "the same"
SUFFIX = "LLVM keeps a suffix such as `.cold`"
LABEL = "LLVM shows an alias or assembler label, and we the name in the source"
UNQUALIFIED = "LLVM leaves out the namespace and class of a function without a linkage name"
ALIAS = "no DIE has the name, and we choose another of the symbols there"
DEBUG_SYMBOL = "LLVM has no name, as it reads no symbols from a separate debug file"
FILE_SYMBOL = "there is no line, and LLVM takes a file name from the symbol table"
UNEXPLAINED = "unexplained"
KINDS = [SAME, SUFFIX, LABEL, UNQUALIFIED, ALIAS, DEBUG_SYMBOL, FILE_SYMBOL, UNEXPLAINED]

Frame = namedtuple("Frame", "function file line")


def sample_addresses(path, count):
    """Distinct addresses from all over .text, the same on every run."""
    table = run(need("readelf"), "-SW", path).stdout
    start, size = (int(n, 16) for n in re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", table).groups())
    return random.Random(1).sample(range(start, start + size), min(count, size))


def as_input(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def our_answers(path, addresses):
    lines = run(SYMBOLIZE, "-e", path, "--json", input=as_input(addresses)).stdout.splitlines()
    answers = (json.loads(line)["frames"] for line in lines)
    return [[Frame(*map(frame.get, Frame._fields)) for frame in frames] for frames in answers]


def tidy_path(path):
    """Without "." components, and without the directory twice, as LLVM has it if it is relative."""
    path = re.sub(r"^(\./.+?)/\1/", r"\1/", path)
    return "/" * path.startswith("/") + "/".join(p for p in path.split("/") if p not in ("", "."))


def demangle(names):
    """By GNU's demangler, since LLVM's spells the same name differently."""
    names = sorted(set(names) - {""})
    command = [need("c++filt"), "--no-verbose", "--no-recurse-limit"]
    return dict(zip(names, run(*command, input="\n".join(names)).stdout.splitlines(), strict=True))


def llvm_answers(path, addresses, *options):
    command = [need(LLVM), "-e", path, "--output-style=JSON", "--no-demangle", *options]
    lines = run(*command, input=as_input(addresses)).stdout.splitlines()
    answers = [json.loads(line)["Symbol"] for line in lines]
    names = demangle(frame["FunctionName"] for frames in answers for frame in frames)

    def convert(frame):
        file = tidy_path(frame["FileName"]) or None
        return Frame(names.get(frame["FunctionName"]), file, frame["Line"] or None)

    return [[convert(frame) for frame in frames] for frames in answers]


def without_suffix(name):
    return name and re.sub(r"(@.*|\.[a-z_][\w.]*|( \[clone [^]]+\])+)$", "", name)


class Symbols:
    """What nm says of a file and its debug file, as a third opinion."""

    def __init__(self, path):
        digits = build_id(path)
        debug_file = Path("/usr/lib/debug/.build-id", digits[:2], digits[2:] + ".debug")
        listing = run(need("nm"), "-S", debug_file if debug_file.exists() else path).stdout
        rows = re.findall(r"^(\w{16}) (\w{16} )?[TtWwi] (.*)$", listing, re.MULTILINE)
        names = demangle(name for _, _, name in rows)
        self.by_start = defaultdict(list)
        for start, size, name in rows:
            self.by_start[int(start, 16)].append(
                (int(size or "0", 16), without_suffix(names[name]))
            )
        self.starts = sorted(self.by_start)

    def at(self, address):
        """The nearest symbols below the address, less those that end before it."""
        start = self.starts[bisect.bisect_right(self.starts, address) - 1]
        nearest = self.by_start[start]
        if any(size for size, _ in nearest):
            return {name for size, name in nearest if address < start + size}
        return {name for _, name in nearest}


def explain_name(ours, llvm, source, symbols):
    """`source` is DW_AT_name as LLVM reads it; `symbols` is empty for an inlined call."""
    if ours == llvm:
        return SAME
    if ours == without_suffix(llvm):
        return SUFFIX
    if not ours:
        return UNEXPLAINED
    if ours == source:
        return LABEL
    if source and re.search(rf"::{re.escape(source)}(?!\w)", ours):
        return LABEL if without_suffix(llvm) in symbols - {source} else UNQUALIFIED
    if ours in symbols and not llvm:
        return DEBUG_SYMBOL
    return ALIAS if {ours, without_suffix(llvm)} <= symbols else UNEXPLAINED


def explain_frame(ours, llvm, source, symbols):
    name = explain_name(ours.function, llvm.function, source.function, symbols)
    if (ours.file, ours.line) == (llvm.file, llvm.line):
        return name
    if name != UNEXPLAINED and not ours.file and not source.file:
        return FILE_SYMBOL
    return UNEXPLAINED


def explain(ours, llvm, source, symbols):
    if len(ours) != len(llvm):
        return UNEXPLAINED
    symbol_sets = [set()] * (len(ours) - 1) + [symbols]
    return max(map(explain_frame, ours, llvm, source, symbol_sets), key=KINDS.index)


def compare(path, addresses):
    """How many addresses there are of each kind, and the answers for each unexplained one."""
    symbols = Symbols(path)
    ours, llvm = our_answers(path, addresses), llvm_answers(path, addresses)
    source = llvm_answers(path, addresses, "--functions=short")
    kinds, unexplained = Counter(), []
    for address, *answers in zip(addresses, ours, llvm, source, strict=True):
        kind = explain(*answers, symbols.at(address))
        kinds[kind] += 1
        if kind == UNEXPLAINED:
            unexplained.append((hex(address), *answers))
    return kinds, unexplained

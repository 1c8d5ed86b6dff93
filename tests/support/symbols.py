"""Programs that know their own addresses, and shstk-symbolize's answers about them."""

import json
import re
import select
from dataclasses import dataclass
from pathlib import Path

from support.tools import PROGRAMS, READERS, compile_program, line_of, need, run

SYMBOLIZE = READERS / "shstk-symbolize"
SOURCES = PROGRAMS / "symbolize"


@dataclass
class Probed:
    """A program that has run, with the return address of each PROBE by its label."""

    path: Path
    offsets: dict
    addresses: dict
    maps: str

    def call(self, label):
        """An address within the call, as the file numbers it."""
        return self.offsets[label] - 1


def run_probed(path):
    result = run(path)
    rows = [line.rsplit(" ", 2) for line in result.stdout.splitlines()]
    offsets = {label: int(offset, 16) for label, offset, _ in rows}
    addresses = {label: int(address, 16) for label, _, address in rows}
    return Probed(Path(path), offsets, addresses, result.stderr)


def build(source, output, *flags, compiler=None):
    """Build a program of tests/programs/symbolize at -O2, and run it."""
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    flags = ("-O2", "-Wl,--build-id", *flags, "-x", "c", SOURCES / "probe.c")
    return run_probed(compile_program(SOURCES / source, output, *flags, compiler=compiler))


def ask(path, addresses, *options, **run_options):
    """The frames at each address, and the diagnostics."""
    questions = "".join(f"{address:#x}\n" for address in addresses)
    result = run(SYMBOLIZE, "-e", path, "--json", *options, input=questions, **run_options)
    return [json.loads(line)["frames"] for line in result.stdout.splitlines()], result.stderr


def chain(path, address, *options, warning=None, **run_options):
    """Functions and lines at an address. There must be no warning, or one with this text."""
    (frames,), diagnostics = ask(path, [address], *options, **run_options)
    assert warning in diagnostics if warning else not diagnostics
    return [(frame["function"], frame["line"]) for frame in frames]


def read_line(process):
    """The next line from an unbuffered process that is still waiting for more input."""
    assert select.select([process.stdout], [], [], 60)[0], "no answer"
    return process.stdout.readline().decode().removesuffix("\n")


def inlined_chain():
    """What calls.c has at its probe "inlined"."""
    return [(name, line_of(SOURCES / "calls.c", name)) for name in ("innermost", "middle", "outer")]


def build_id(path):
    notes = run(need("readelf"), "-n", path, errors="replace").stdout
    return re.search(r"Build ID: (\w+)", notes)[1]


def by_build_id(directory, path, suffix=".debug"):
    """Where a file belongs in a .build-id tree."""
    digits = build_id(path)
    place = directory / ".build-id" / digits[:2] / (digits[2:] + suffix)
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def split_off_debug_file(path, debug_file, link=False):
    """Strip a program, keeping what was stripped."""
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run(need("objcopy"), "--only-keep-debug", path, debug_file)
    run("objcopy", "--strip-all", *([f"--add-gnu-debuglink={debug_file}"] if link else []), path)
    return debug_file


def section_span(path, name):
    """The offset and size of a section in its file."""
    table = run(need("readelf"), "-SW", path).stdout
    found = re.search(rf" {re.escape(name)} +\w+ +\w+ (\w+) (\w+)", table)
    return int(found[1], 16), int(found[2], 16)


def symbol_address(path, name, *options):
    symbols = run(need("nm"), *options, path).stdout
    return int(re.search(rf"^(\w+) \w {re.escape(name)}(@.*)?$", symbols, re.MULTILINE)[1], 16)


def module_table(name, digits, base=0x555555554000):
    """The markup for a process with one module."""
    return (
        "{{{reset}}}\n"
        + element("module", 0, name, "elf", digits)
        + "\n"
        + element("mmap", hex(base), "0x100000", "load", 0, "rx", "0x0")
        + "\n"
    )


def element(*fields):
    return "{{{" + ":".join(str(field) for field in fields) + "}}}"


def trace_log(program, name=None, base=0x555555554000):
    """A log with one frame: the probe "inlined" of calls.c."""
    table = module_table(name or program.path, build_id(program.path), base)
    return table + element("bt", 0, hex(base + program.offsets["inlined"]), "ra") + "\n"


def logged_chain(output):
    """Functions and lines in a filtered log."""
    found = re.findall(r"#\d+ +0x\w+ in (\S+)(?: at .*?:(\d+))?", output)
    return [(name if name != "??" else None, int(line) if line else None) for name, line in found]


def filter_chain(log, *options, **run_options):
    """Functions and lines that the filter gives for a log, and its diagnostics."""
    result = run(SYMBOLIZE, *options, input=log, errors="surrogateescape", **run_options)
    return logged_chain(result.stdout), result.stderr


def dump_core(program, core, *commands):
    """Have GDB run a program until it stops, and write its core."""
    steps = [word for step in (*commands, "run", f"gcore {core}") for word in ("-ex", step)]
    run(need("gdb"), "-nx", "-batch", *steps, program)
    return core


def core_functions(core, *options, **run_options):
    """The functions in a core that has no shadow stack, and the warnings."""
    result = run(READERS / "shstk-bt", "--json", *options, core, status=1, **run_options)
    report = json.loads(result.stdout)
    return [frame["function"] for frame in report["threads"][0]["frames"]], report["warnings"]

"""Finding and printing the registry, as <shstk/registry.h> says that a reader can."""

import re

import pytest

from support.runtime import compile_soft
from support.tools import need, run

SOURCE = "soft/stops.c"


def in_gdb(program, *commands):
    """Run the program until its exit hook stops it, and then the commands."""
    options = [word for command in ["run", *commands] for word in ["-ex", command]]
    return run(need("gdb"), "-batch", "-nx", *options, program).stdout


@pytest.mark.native
def test_gdb_prints_it(tmp_path):
    program = compile_soft(SOURCE, tmp_path / "stops")
    output = in_gdb(
        program,
        "info proc",
        "p shstk_registry",
        "p *shstk_registry.threads.software",
        "p *shstk_registry.threads.software.first@3",
    )
    pid = re.search(r"^process (\d+)", output, re.M)[1]
    assert 'header = {magic = "SHSTKREG", version = 2,' in output
    assert re.search(rf"\{{tid = {pid}, kind = 2, address = 0x\w+, size = 1048576,", output)
    assert '"SHSTKSFT", version = 2,' in output
    assert [slot != "0" for slot in re.findall(r"slot = (\d+)\}", output)] == [True, True, False]


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_notes_outlive_stripping(tmp_path, linker):
    flags = ["-static", "-Wl,--gc-sections", f"-fuse-ld={linker}"]
    program = compile_soft(SOURCE, tmp_path / "stops", *flags)
    lines = run(need("nm"), program).stdout.splitlines()
    symbols = {words[2]: int(words[0], 16) for line in lines if len(words := line.split()) == 3}
    run(need("strip"), program)

    headers = run(need("readelf"), "-lW", program).stdout
    targets = set()
    for fields in re.findall(r"^ *NOTE +(\w+) (\w+) \w+ (\w+)", headers, re.M):
        offset, address, size = (int(field, 16) for field in fields)
        notes = program.read_bytes()[offset : offset + size]
        for note in re.finditer(rb"(.)\0\0\0shstk\0\0\0(?=(....))", notes, re.S):
            distance = int.from_bytes(note[2], "little", signed=True)
            targets.add((note[1][0], address + note.end() + distance))
    block = symbols["shstk_hook_enter"]
    assert targets >= {(1, symbols["shstk_registry"]), (2, block)}

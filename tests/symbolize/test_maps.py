"""Bare addresses, named by a saved /proc/PID/maps."""

import os
import re

import pytest

from support.symbols import (
    SOURCES,
    SYMBOLIZE,
    build,
    element,
    inlined_chain,
    logged_chain,
    split_off_debug_file,
)
from support.tools import run

CALLS = ", inlined".join(
    f" in {name} at {SOURCES}/calls.c:{line}" for name, line in inlined_chain()
)


@pytest.fixture
def program(tmp_path):
    return build("calls.c", tmp_path / "with space" / "calls")


def filtered(maps, tmp_path, log, *options, status=0):
    (tmp_path / "maps").write_bytes(maps.encode())
    return run(SYMBOLIZE, "--maps", tmp_path / "maps", *options, input=log, status=status)


@pytest.mark.parametrize("flags", ["", "-no-pie", "-static", "-fuse-ld=lld"])
def test_forms_of_address(flags, tmp_path):
    program = build("calls.c", tmp_path / "calls", *flags.split())
    address = program.addresses["inlined"]
    lines = [f"{address:#x}@", f" {address:x}@", f"#1 {address:016X}@ x", f"a=[{address:#x}@],"]
    log = "\n".join(lines)
    result = filtered(program.maps, tmp_path, log.replace("@", ""))
    assert (result.stdout, result.stderr) == (log.replace("@", CALLS), "")


def test_other_numbers_are_left_alone(tmp_path):
    program = build("calls.c", tmp_path / "calls", "-no-pie")
    address = program.addresses["inlined"]
    stack = re.search(r"(\w+)-.*\[stack\]", program.maps)[1]
    log = f"sent {address:x} bytes, id_{address:#x} {address:#x}z 0x0 0x{stack} 0x400000\n"
    assert filtered(program.maps, tmp_path, log).stdout == log


def test_exact(program, tmp_path):
    symbols = run("nm", program.path).stdout
    bias = program.addresses["main"] - program.offsets["main"]
    entry = hex(bias + int(re.search(r"(\w+) T outer", symbols)[1], 16))
    assert " in outer " in filtered(program.maps, tmp_path, entry, "--exact").stdout
    assert " in outer " not in filtered(program.maps, tmp_path, entry).stdout


def test_markup_without_a_table(program, tmp_path):
    frame = element("bt", 0, hex(program.addresses["inlined"]))
    assert logged_chain(filtered(program.maps, tmp_path, frame).stdout) == inlined_chain()


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda maps: "\ufeff" + maps.replace("\n", "\r\n"),
        lambda maps: "$ cat /proc/1/smaps\n" + maps.replace("\n", "\nRss: 4 kB\nVmFlags: rd ex\n"),
        lambda maps: re.sub(r"  +", "\t", maps).rstrip(),
    ],
)
def test_maps_as_people_save_them(program, rewrite, tmp_path):
    address = hex(program.addresses["inlined"])
    assert filtered(rewrite(program.maps), tmp_path, address).stdout == address + CALLS


def test_newline_in_a_path(tmp_path):
    program = build("calls.c", tmp_path / "new\nline")
    address = hex(program.addresses["inlined"])
    assert filtered(program.maps, tmp_path, address).stdout == address + CALLS


def test_file_that_was_replaced(program, tmp_path):
    status = program.path.stat()
    device = f"{os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}"
    maps = re.sub(r" \w+:\w+ \d+ (?= *.*calls)", f" {device} {status.st_ino + 1} ", program.maps)
    address = hex(program.addresses["inlined"])
    result = filtered(maps, tmp_path, address)
    assert result.stdout == f"{address} in ?? ({program.path})"
    assert "has changed since the maps were saved" in result.stderr
    assert filtered(maps, tmp_path, address, "--sysroot=/").stdout == address + CALLS


def test_files_that_are_not_one_process_maps(program, tmp_path):
    assert "/proc/PID/maps" in filtered("hello\n", tmp_path, "", status=2).stderr
    assert "twice" in filtered(program.maps * 2, tmp_path, "", status=2).stderr


# On Arm GNU ld would start the file with its code, whose mapping would then place all of it.
@pytest.mark.parametrize("flags", ["-zseparate-code", "-zseparate-code -no-pie", "-fuse-ld=lld"])
def test_only_the_debug_file_is_kept(flags, tmp_path):
    program = build("calls.c", tmp_path / "calls", *flags.split())
    split_off_debug_file(program.path, tmp_path / "root" / program.path.relative_to("/"))
    address, root = hex(program.addresses["inlined"]), f"--sysroot={tmp_path / 'root'}"
    assert filtered(program.maps, tmp_path, address, root).stdout == address + CALLS

    only_code = "".join(line for line in program.maps.splitlines(True) if " r-xp " in line)
    result = filtered(only_code, tmp_path, address, root)
    assert result.stdout == f"{address} in ?? ({program.path})"
    assert "only its debug file was found" in result.stderr

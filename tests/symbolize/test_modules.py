"""Finding the program that a trace names, and refusing any other."""

import os
import random
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest

from support.symbols import (
    SYMBOLIZE,
    ask,
    build,
    build_id,
    by_build_id,
    chain,
    element,
    inlined_chain,
    logged_chain,
    module_table,
    section_span,
    split_off_debug_file,
    symbol_address,
    trace_log,
)
from support.tools import compile_program, need, run

NO_NAMES = [(None, None)]


@pytest.fixture
def program(tmp_path):
    return build("calls.c", tmp_path / "root" / "opt" / "calls")


def filtered(log, *options, **run_options):
    result = run(SYMBOLIZE, *options, input=log, errors="surrogateescape", **run_options)
    return logged_chain(result.stdout), result.stderr


def test_links_resolve_inside_the_sysroot(program, tmp_path):
    root = tmp_path / "root"
    (root / "usr").mkdir()
    (root / "usr" / "bin").symlink_to("/opt")
    (root / "opt" / "up").symlink_to("../../../../../../../../usr/bin/calls")
    for name in ["/opt/calls", "/usr/bin/calls", "/usr/bin/up", "/../opt/./calls"]:
        assert filtered(trace_log(program, name), "--sysroot", root) == (inlined_chain(), "")


def test_no_link_leads_out_of_the_sysroot(program, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty" / "out").symlink_to(program.path)
    (tmp_path / "empty" / "loop").symlink_to("/loop")
    for name in ["/out", "/loop", "/../root/opt/calls", program.path]:
        found, warning = filtered(trace_log(program, name), "--sysroot", tmp_path / "empty")
        assert found == NO_NAMES
        assert build_id(program.path) in warning


@pytest.mark.parametrize("link", [False, True])
def test_debug_file_inside_the_sysroot(program, link, tmp_path):
    root = tmp_path / "root"
    split_off_debug_file(program.path, root / "store" / "x.dbg", link=link)
    place = root / "opt" / "x.dbg" if link else by_build_id(root / "usr/lib/debug", program.path)
    place.symlink_to("/store/x.dbg")
    assert filtered(trace_log(program, "/opt/calls"), "--sysroot", root) == (inlined_chain(), "")
    assert chain("/opt/calls", program.call("inlined"), "--sysroot", root) == inlined_chain()


def test_root_of_a_process_as_the_sysroot(program):
    assert filtered(trace_log(program), "--sysroot", "/proc/self/root") == (inlined_chain(), "")


@pytest.mark.parametrize("name", ["a b", "a'\"b", "a:elf:b", "caf\udce9", "a (deleted)", "%s%n"])
def test_odd_paths(program, name):
    program.path = program.path.rename(program.path.with_name(name))
    assert filtered(trace_log(program)) == (inlined_chain(), "")


def test_deleted_file_counts_only_by_its_build_id(program):
    log = trace_log(program, f"{program.path} (deleted)")
    assert filtered(log) == (inlined_chain(), "")
    found, warning = filtered(log.replace(build_id(program.path), ""))
    assert found == NO_NAMES
    assert "build ID is unknown" in warning


@pytest.mark.parametrize("suffix", ["", ".debug"])
def test_program_found_by_build_id(program, suffix, tmp_path):
    log = trace_log(program)
    place = by_build_id(tmp_path / "debug", program.path, suffix)
    if suffix:
        split_off_debug_file(program.path, place)
    else:
        shutil.copy(program.path, place)
    build("calls.c", program.path, "-O1")
    assert filtered(log, "--debug-dir", tmp_path / "debug") == (inlined_chain(), "")


SPOILERS = {
    "is missing": lambda path, _: None,
    "is of another build (": lambda path, _: build("calls.c", path, "-O1"),
    "it has no build ID": lambda path, _: build("calls.c", path, "-Wl,--build-id=none"),
    "is not a regular file": lambda path, _: os.mkfifo(path),
    "is a directory": lambda path, _: path.mkdir(),
    "is empty": lambda path, _: path.touch(),
    "is not an ELF file": lambda path, _: path.write_text("#!/bin/sh\n"),
    "is truncated": lambda path, contents: path.write_bytes(contents[:5000]),
}


@pytest.mark.parametrize("cause", SPOILERS)
def test_wrong_file_gives_a_warning_and_no_names(program, cause):
    log, digits, contents = trace_log(program), build_id(program.path), program.path.read_bytes()
    program.path.unlink()
    SPOILERS[cause](program.path, contents)
    result = run(SYMBOLIZE, input=log * 3)
    assert result.stdout.count(f" in ?? ({program.path}+{program.offsets['inlined']:#x})\n") == 3
    (warning,) = result.stderr.splitlines()
    assert cause in warning and str(program.path) in warning and digits in warning


def test_controls_are_escaped(tmp_path):
    program = build("calls.c", tmp_path / "calls", "-g0")
    program.path.write_bytes(program.path.read_bytes().replace(b"outer\0", b"\x1b\xc2\x9b\xff\n\0"))
    address = program.call("inlined")
    text = run(SYMBOLIZE, "-e", program.path, hex(address)).stdout
    assert text == f"{address:#x} in \\x1b\\xc2\\x9b\\xff\\x0a\n"
    assert chain(program.path, address) == [("\x1b\x9b\\xff\n", None)]

    result = run(SYMBOLIZE, "--hide-modules", input=trace_log(program, "/no\x1b[2Jwhere"))
    assert "/no\\x1b[2Jwhere" in result.stdout and "/no\\x1b[2Jwhere" in result.stderr
    assert "\x1b" not in result.stdout + result.stderr


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("section", [".debug_info", ".debug_line"])
def test_corrupt_dwarf_gives_a_warning_and_what_is_left(program, section, compress):
    if compress:
        run("objcopy", "--compress-debug-sections", program.path)
    offset, size = section_span(program.path, section)
    with program.path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xee" * size)
    assert chain(program.path, program.call("inlined"), warning="is corrupt")[-1][0] == "outer"


def test_scattered_damage_never_crashes(tmp_path):
    program = build("names.cc", tmp_path / "names")
    sound = program.path.read_bytes()
    start, size = section_span(program.path, ".text")
    dice = random.Random(1)
    for _ in range(150):
        contents = bytearray(sound)
        for _ in range(dice.choice([1, 10, 100])):
            contents[dice.randrange(len(contents))] = dice.choice([0, 0xFF, dice.randrange(256)])
        program.path.write_bytes(contents)
        answers, diagnostics = ask(program.path, range(start - 64, start + size, 7), status=None)
        assert len(answers) == len(range(start - 64, start + size, 7)) or "-e takes" in diagnostics


def test_vdso(tmp_path):
    with open("/proc/self/maps") as maps, open("/proc/self/mem", "rb") as memory:
        (span,) = (line.split()[0] for line in maps if line.endswith("[vdso]\n"))
        start, end = (int(address, 16) for address in span.split("-"))
        memory.seek(start)
        (tmp_path / "vdso").write_bytes(memory.read(end - start))
    offset = symbol_address(tmp_path / "vdso", "__vdso_clock_gettime", "--dynamic")
    frame = element("bt", 0, hex(start + offset), "pc")
    found, _ = filtered(module_table("linux-vdso.so.1", build_id(tmp_path / "vdso"), start) + frame)
    assert found[-1][0].endswith("clock_gettime")
    found, warning = filtered(module_table("linux-vdso.so.1", "0123", start) + frame)
    assert found == NO_NAMES
    assert "another build" in warning


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def debuginfod_client(port, cache):
    settings = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "DEBUGINFOD_CACHE_PATH": str(cache)}
    return {**os.environ, **settings, "no_proxy": "127.0.0.1"}


def wait_until_served(url, server):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return direct.open(url).close()
        except OSError:
            time.sleep(0.05)
    pytest.fail(f"debuginfod never served {url}")


@pytest.fixture
def serve(tmp_path):
    """Start debuginfod on a folder, and return its clients' environment."""
    servers = []
    confine = compile_program("symbolize/loopback_only.c", tmp_path / "bind.so", "-shared", "-fPIC")
    environment = {**os.environ, "LD_PRELOAD": str(confine)}

    def start(folder, *resources):
        port = free_port()
        command = [need("debuginfod"), "-F", f"-p{port}", "-d", tmp_path / "index", folder]
        servers.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment))
        for resource in resources:
            wait_until_served(f"http://127.0.0.1:{port}/buildid/{resource}", servers[-1])
        return debuginfod_client(port, tmp_path / "cache")

    yield start
    for server in servers:
        server.kill()
        server.wait()


def test_debuginfod(program, serve, tmp_path):
    served = tmp_path / "served"
    symbols_only = build("calls.c", served / "plain", "-g0", "-O1")
    twin = shutil.copy(program.path, tmp_path / "twin")
    run(need("dwz"), "-m", served / "common", "-M", "/nowhere/common", program.path, twin)
    split_off_debug_file(program.path, served / "debug")
    environment = serve(
        served,
        f"{build_id(program.path)}/debuginfo",
        f"{build_id(served / 'common')}/debuginfo",
        f"{build_id(symbols_only.path)}/executable",
    )
    assert filtered(trace_log(program), env=environment) == (inlined_chain(), "")
    assert filtered(trace_log(program, "/gone"), env=environment) == (inlined_chain(), "")
    assert filtered(trace_log(symbols_only, "/gone"), env=environment) == ([("outer", None)], "")


def test_debuginfod_that_is_down(program, tmp_path):
    run("strip", "--strip-debug", program.path)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        environment = debuginfod_client(deaf.getsockname()[1], tmp_path / "cache")
        found, warning = filtered(trace_log(program), env=environment)
    assert found == [("outer", None)]
    assert "DEBUGINFOD_URLS" in warning

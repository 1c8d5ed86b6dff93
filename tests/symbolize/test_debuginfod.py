"""Files from a real debuginfod, on loopback."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest

from support.symbols import (
    build,
    build_id,
    core_functions,
    dump_core,
    filter_chain,
    inlined_chain,
    split_off_debug_file,
    trace_log,
)
from support.tools import compile_program, need, run


@pytest.fixture
def program(tmp_path):
    return build("calls.c", tmp_path / "calls")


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
    assert filter_chain(trace_log(program), env=environment) == (inlined_chain(), "")
    assert filter_chain(trace_log(program, "/gone"), env=environment) == (inlined_chain(), "")
    assert filter_chain(trace_log(symbols_only, "/gone"), env=environment) == (
        [("outer", None)],
        "",
    )


def test_debuginfod_that_is_down(program, tmp_path):
    run("strip", "--strip-debug", program.path)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        environment = debuginfod_client(deaf.getsockname()[1], tmp_path / "cache")
        found, warning = filter_chain(trace_log(program), env=environment)
    assert found == [("outer", None)]
    assert "DEBUGINFOD_URLS" in warning


@pytest.mark.native
def test_core_whose_program_is_only_on_the_server(serve, tmp_path):
    served = tmp_path / "served"
    program = compile_program("symbolize/aborts.c", tmp_path / "aborts", "-O2", "-Wl,--build-id")
    core, digits = dump_core(program, tmp_path / "core"), build_id(program)
    expected = core_functions(core)
    assert {"check", "compare", "main", "_start"} <= set(expected[0])
    split_off_debug_file(program, served / "debug")
    program.rename(served / "stripped")
    assert "compare" not in core_functions(core)[0]
    environment = serve(served, f"{digits}/debuginfo", f"{digits}/executable")
    assert core_functions(core, env=environment) == expected

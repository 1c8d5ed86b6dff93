"""The extension asks a debuginfod server only for a command of the user's, and as GDB is set to."""

import http.server
import os
import pty
import subprocess
import threading

import pytest

from support.debugger import EXTENSION, debug
from support.symbols import build_id, split_off_debug_file
from support.tools import compile_program

pytestmark = pytest.mark.native
# conda-forge's GDB is built without debuginfod, so its setting is always off.
WITH_DEBUGINFOD = pytest.mark.parametrize("gdb", ["system"], indirect=True)


class Server(http.server.HTTPServer):
    """Has one debug file, and counts the requests for any."""

    def __init__(self, digits, debug_file):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = {f"/buildid/{digits}/debuginfo": debug_file.read_bytes()}
        self.requests = []


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    program = compile_program("symbolize/aborts.c", tmp_path / "aborts", "-O2", "-Wl,--build-id")
    split_off_debug_file(program, tmp_path / "served" / "debug")
    with Server(build_id(program), tmp_path / "served" / "debug") as server:
        server.program = program
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def quietly_run_then_set(setting):
    """GDB itself has looked for all that it wants by the time that the setting changes."""
    stop = ["set breakpoint pending on", "break abort", "run"]
    return [*stop, f"set debuginfod enabled {setting}", "continue"]


OFF = ["set debuginfod enabled off"]


@pytest.mark.parametrize("setting", ["off", "ask"])
def test_nothing_is_sent_without_a_yes(gdb, server, setting):
    commands = [*quietly_run_then_set(setting), "set shstk-unwind on", "info shstk-bt"]
    shown = debug(gdb, commands, server.program, before=OFF)
    assert "#0 " in shown[-1]
    assert server.requests == []


@WITH_DEBUGINFOD
def test_only_a_command_downloads(gdb, server):
    debug(gdb, [*quietly_run_then_set("on"), "set shstk-unwind on"], server.program, before=OFF)
    assert not set(server.requests) & set(server.files)
    shown = debug(gdb, [*quietly_run_then_set("on"), "info shstk-bt"], server.program, before=OFF)
    assert " in compare at " in shown[-1]


@WITH_DEBUGINFOD
@pytest.mark.parametrize(("answer", "setting"), [("y", "on"), ("n", "off"), ("", "off")])
def test_at_a_terminal_it_asks_once(gdb, server, answer, setting):
    commands = [*OFF, "set height 0", "set style enabled off", f"source {EXTENSION}"]
    commands += [f"file {server.program}", "run", "set debuginfod enabled ask"]
    ours, theirs = pty.openpty()
    command = [gdb, "-nx", "-q", *(word for each in commands for word in ("-ex", each))]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, **streams, env={**os.environ, "TERM": "dumb"}) as debugger:
        os.close(theirs)

        def converse(line, *endings):
            os.write(ours, line.encode())
            said = ""
            while not said.endswith(endings):
                said += os.read(ours, 4096).decode()
            return said

        try:
            converse("", "(gdb) ")
            assert converse("info shstk-bt\n", "[n]) ", "(gdb) ").endswith("[n]) ")
            assert server.requests == []
            shown = converse(f"{answer}\n", "[n]) ", "(gdb) ")
            assert f'"{setting}"' in converse("show debuginfod enabled\n", "(gdb) ")
        finally:
            debugger.kill()
            os.close(ours)
    assert (" in compare at " in shown) == bool(server.requests) == (answer == "y")

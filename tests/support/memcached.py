"""Debian's memcached, on loopback."""

import contextlib
import getpass
import os
import re
import socket
import subprocess

from support.tools import need


@contextlib.contextmanager
def memcached(folder, threads):
    """The process and a connection to it. It picks its own port, and writes that to a file."""
    ports = folder / "ports"
    command = [need("memcached"), "-l127.0.0.1", "-p-1", "-U0", f"-t{threads}"]
    environment = {**os.environ, "MEMCACHED_PORT_FILENAME": str(ports)}
    with subprocess.Popen(
        [*command, "-u", getpass.getuser()], env=environment, cwd=folder
    ) as server:
        try:
            while not ports.exists():
                assert server.poll() is None
                os.sched_yield()
            port = int(re.search(r"TCP INET: (\d+)", ports.read_text())[1])
            with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
                yield server, connection.makefile("rwb", buffering=0)
        finally:
            server.kill()


def serves(connection):
    connection.write(b"set greeting 0 0 5\r\nhello\r\n")
    return connection.readline() == b"STORED\r\n"

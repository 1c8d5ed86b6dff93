"""What Bochs and QEMU have in common: a process, a mailbox disk, and a serial line to the agent."""

import contextlib
import os
import select
import subprocess
import tempfile
import time
import tty
from pathlib import Path

from . import images

MAILBOX_SIZE = 8_000 * images.CYLINDER


class GuestDied(Exception):
    """The emulator has gone, or the guest no longer answers."""


class Emulator:
    """It runs in a folder of its own, which has the mailbox, its logs and the given links."""

    def __init__(self, links):
        self._scratch = tempfile.TemporaryDirectory(prefix="shstk-vm-")
        self._folder = Path(self._scratch.name)
        for name, target in links.items():
            (self._folder / name).symlink_to(target)
        self.mailbox = self._folder / "mailbox"
        with open(self.mailbox, "wb") as disk:
            disk.truncate(MAILBOX_SIZE)
        self._line, self._far_end = os.openpty()
        tty.setraw(self._far_end)
        self._process = None

    def _start(self, root, program, arguments, **variables):
        """Run a program of the unpacked Debian in `root`, on the libraries that it came with."""
        (loader,) = (self._folder / root).glob("usr/lib/*-linux-gnu/ld-linux-*")
        # SIGKILL reaches it even while it is paused, should this process die without closing it.
        command = ["setpriv", "--pdeathsig", "KILL", loader, "--library-path", loader.parent]
        with open(self._folder / "output", "wb") as output:
            self._process = subprocess.Popen(
                [*command, f"{root}/usr/bin/{program}", *arguments],
                cwd=self._folder,
                env={"PATH": os.defpath, **variables},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._line)
        os.close(self._far_end)
        self._scratch.cleanup()

    def pause(self):
        """Called between jobs. The next request ends the pause."""

    def send(self, request):
        os.write(self._line, f"{request}\n".encode())

    def receive(self, timeout):
        """The agent's next line, or None if none comes in time."""
        deadline = time.monotonic() + timeout
        line = b""
        while not line.endswith(b"\n"):
            if self._answers_soon():
                line += os.read(self._line, 1)
            elif self._process.poll() is not None:
                raise self.failure("the emulator exited")
            elif time.monotonic() > deadline and not line:
                return None
        return line.decode(errors="replace").strip()

    def _answers_soon(self):
        return select.select([self._line], [], [], 0.2)[0]

    def failure(self, what):
        """An exception that quotes the ends of the guest's console and the emulator's logs."""
        for name in ["output", "log", "console"]:
            with contextlib.suppress(FileNotFoundError):
                lines = (self._folder / name).read_text(errors="replace").splitlines()
                what += "\n".join([f"\n--- {name}", *lines[-20:]])
        return GuestDied(what)

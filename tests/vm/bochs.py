"""One Bochs process: its disks, its serial line, and pausing it."""

import contextlib
import os
import re
import select
import signal
import subprocess
import tempfile
import time
import tty
from pathlib import Path

from . import downloads, images

MAILBOX_SIZE = 8_000 * images.CYLINDER

CONFIGURATION = """\
memory: guest=2048, host=2048
cpu: model=tigerlake, count=1, ips=100000000, reset_on_triple_fault=0
clock: sync=none, time0=utc
romimage: file=bochs/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=bochs/usr/share/vgabios/vgabios.bin
ata0-master: type=disk, path=root, mode=volatile, journal=root-changes
ata0-slave: type=disk, path=mailbox, mode=flat
ata1-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=term, dev={line}
display_library: term
speaker: enabled=0
sound: driver=dummy
log: log
info: action=ignore
error: action=ignore
panic: action=fatal
"""


class GuestDied(Exception):
    """The emulator has gone, or the guest no longer answers."""


class Bochs:
    def __init__(self, boot_files):
        links = {"bochs": downloads.bochs(), "boot.iso": images.boot_cd(boot_files)}
        links["root"] = images.root_disk()
        self._scratch = tempfile.TemporaryDirectory(prefix="shstk-vm-")
        self._folder = Path(self._scratch.name)
        # Bochs puts a lock file beside the name it opens, so links let guests share the images.
        for name, target in links.items():
            (self._folder / name).symlink_to(target)
        self.mailbox = self._folder / "mailbox"
        with open(self.mailbox, "wb") as disk:
            disk.truncate(MAILBOX_SIZE)
        self._line, self._far_end = os.openpty()
        tty.setraw(self._far_end)
        self._screen = None
        self._process = self._start()

    def _start(self):
        (self._folder / "bochsrc").write_text(CONFIGURATION.format(line=os.ttyname(self._far_end)))
        (self._folder / "commands").write_text("continue\n")  # It starts in its own debugger.
        libraries = f"bochs{images.LIBRARIES}"
        # SIGKILL reaches it even while it is paused, should this process die without closing it.
        command = ["setpriv", "--pdeathsig", "KILL"]
        command += [f"{libraries}/ld-linux-x86-64.so.2", "--library-path", libraries]
        command += ["bochs/usr/bin/bochs-bin", "-q", "-f", "bochsrc", "-rc", "commands"]
        plugins = self._folder / libraries / "bochs" / "plugins"
        with open(self._folder / "output", "wb") as output:
            return subprocess.Popen(
                command,
                cwd=self._folder,
                env={"PATH": os.defpath, "TERM": "xterm", "LTDL_LIBRARY_PATH": str(plugins)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )

    def close(self):
        self._process.kill()
        self._process.wait()
        for descriptor in filter(None, [self._line, self._far_end, self._screen]):
            os.close(descriptor)
        self._scratch.cleanup()

    def pause(self):
        """An idle guest would keep a CPU busy."""
        self._process.send_signal(signal.SIGSTOP)

    def send(self, request):
        os.write(self._line, f"{request}\n".encode())
        self._process.send_signal(signal.SIGCONT)

    def receive(self, timeout):
        """The agent's next line, or None if none comes in time."""
        deadline = time.monotonic() + timeout
        line = b""
        while not line.endswith(b"\n"):
            self._drain_screen()
            if select.select([self._line], [], [], 0.2)[0]:
                line += os.read(self._line, 1)
            elif self._process.poll() is not None:
                raise self.failure("the emulator exited")
            elif time.monotonic() > deadline and not line:
                return None
        return line.decode(errors="replace").strip()

    def _drain_screen(self):
        """Bochs draws its display on a terminal of its own, and would block once that is full."""
        if self._screen:
            with contextlib.suppress(OSError):
                os.read(self._screen, 65536)
        elif name := re.search(r'screen "(.*)"', (self._folder / "output").read_text()):
            with contextlib.suppress(FileNotFoundError):
                self._screen = os.open(name[1], os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
                tty.setraw(self._screen)

    def failure(self, what):
        """An exception that quotes the ends of the guest's console and the emulator's logs."""
        for name in ["output", "log", "console"]:
            with contextlib.suppress(FileNotFoundError):
                lines = (self._folder / name).read_text(errors="replace").splitlines()
                what += "\n".join([f"\n--- {name}", *lines[-20:]])
        return GuestDied(what)

"""Bochs as an x86-64 machine with CET, and the CD that it boots from."""

import contextlib
import os
import re
import shutil
import signal
import tty
from pathlib import Path

from . import downloads, images
from .cache import cached, call, fingerprint, prune, tool
from .emulator import Emulator

# With protection keys on, Bochs 3.0 reloads CET state from the wrong place in the XSAVE area, and
# fork and threads break. Turning IBT off only saves emulated instructions.
KERNEL_OPTIONS = (
    f"console=ttyS0,115200 clearcpuid=pku ibt=off {images.KERNEL_OPTIONS} -- sda sdb ttyS1"
)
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


def _boot_cd(files):
    """An ISO image that starts the kernel in `files`."""
    initrd = images.initrd(files, [files / f"{name}.ko.xz" for name in downloads.DISK_MODULES])

    def make(folder):
        tree = folder / "tree"
        (tree / "isolinux").mkdir(parents=True)
        shutil.copy(files / "vmlinuz", tree)
        shutil.copy(initrd, tree)
        for name in ["isolinux.bin", "ldlinux.c32"]:
            shutil.copy(files / name, tree / "isolinux")
        settings = f"default /vmlinuz initrd=/initrd {KERNEL_OPTIONS}\n"
        (tree / "isolinux" / "isolinux.cfg").write_text(settings)
        xorriso = tool("xorriso", "Debian package xorriso")
        boot = ["-b", "isolinux/isolinux.bin", "-c", "isolinux/boot.cat", "-no-emul-boot"]
        boot += ["-boot-load-size", "4", "-boot-info-table"]
        call(xorriso, "-as", "mkisofs", *boot, "-o", folder / "boot.iso", tree)
        shutil.rmtree(tree)

    key = fingerprint(initrd, Path(__file__).read_text())
    folder = cached(f"cd-{key}", "Making the guest's boot CD", make)
    prune("cd-*", keep=3)
    return folder / "boot.iso"


class Bochs(Emulator):
    def __init__(self, boot_files=downloads.boot_files):
        """`boot_files` gives the folder with the kernel."""
        files = boot_files()
        # Bochs puts a lock file beside the name it opens, so links let guests share the images.
        links = {"boot.iso": _boot_cd(files), "root": images.root_disk(files)}
        super().__init__(links | {"bochs": downloads.bochs()})
        self._screen = None
        (self._folder / "bochsrc").write_text(CONFIGURATION.format(line=os.ttyname(self._far_end)))
        (self._folder / "commands").write_text("continue\n")  # It starts in its own debugger.
        plugins = f"{self._folder}/bochs{images.LIBRARIES}/bochs/plugins"
        options = ["-q", "-f", "bochsrc", "-rc", "commands"]
        self._start("bochs", "bochs-bin", options, TERM="xterm", LTDL_LIBRARY_PATH=plugins)

    def close(self):
        super().close()
        if self._screen:
            os.close(self._screen)

    def pause(self):
        """An idle guest would keep a CPU busy."""
        self._process.send_signal(signal.SIGSTOP)

    def send(self, request):
        super().send(request)
        self._process.send_signal(signal.SIGCONT)

    def _answers_soon(self):
        self._drain_screen()
        return super()._answers_soon()

    def _drain_screen(self):
        """Bochs draws its display on a terminal of its own, and would block once that is full."""
        if self._screen:
            with contextlib.suppress(OSError):
                os.read(self._screen, 65536)
        elif name := re.search(r'screen "(.*)"', (self._folder / "output").read_text()):
            with contextlib.suppress(FileNotFoundError):
                self._screen = os.open(name[1], os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
                tty.setraw(self._screen)

"""QEMU as an AArch64 machine with two CPUs. An idle one takes no time, so it is never paused."""

import os

from . import arm_downloads, images
from .emulator import Emulator

WITH_GCS = "max"
WITHOUT_GCS = "neoverse-n1"  # It has no pointer authentication or SVE either.
PAGES = os.environ.get("SHSTK_ARM_PAGES") or "4k"  # or 16k

KERNEL_OPTIONS = f"console=ttyAMA0 {images.KERNEL_OPTIONS} -- nvme0n1 nvme1n1 ttyAMA1"
OPTIONS = """
    -nodefaults -no-user-config -nic none -display none -no-reboot
    -machine virt -cpu {cpu} -smp 2 -m 2G
    -kernel vmlinuz -initrd initrd
    -serial file:console -serial {line}
    -drive id=root,file=root,format=raw,if=none,snapshot=on
    -drive id=mailbox,file=mailbox,format=raw,if=none,cache=unsafe
    -device nvme,drive=root,serial=root
    -device nvme,drive=mailbox,serial=mailbox
"""


class Qemu(Emulator):
    def __init__(self, cpu=WITH_GCS, pages=PAGES):
        files = arm_downloads.boot_files(pages)
        initrd = images.initrd(files, sorted(files.glob("*.ko.xz")))
        links = {"vmlinuz": files / "vmlinuz", "initrd": initrd}
        super().__init__(links | {"qemu": arm_downloads.qemu(), "root": images.root_disk(files)})
        options = OPTIONS.format(cpu=cpu, line=os.ttyname(self._far_end)).split()
        options += ["-append", KERNEL_OPTIONS]
        # The root disk's changes go to a file in TMPDIR.
        self._start("qemu", "qemu-system-aarch64", options, TMPDIR=str(self._folder))

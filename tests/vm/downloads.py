"""What the tests fetch from Debian and conda-forge. All of it is unpacked, none installed."""

import re
import shutil

from .cache import CACHE, Unavailable, cached, call, tool

KERNEL_PACKAGE = "linux-image-6.12-cloud-amd64"
DISK_MODULES = ["scsi_common", "scsi_mod", "libata", "ata_piix", "sd_mod"]


def unpack_debian_13(folder, *packages):
    """Unpack packages and all that they depend on. No maintainer script runs."""
    mmdebstrap = tool("mmdebstrap", "Debian package mmdebstrap")
    options = ["--quiet", "--mode=chrootless", "--variant=extract"]
    call(mmdebstrap, *options, f"--include={','.join(packages)}", "trixie", folder)


def bochs():
    """A root folder that holds Bochs 3.0.

    Debian 12's Bochs 2.7 will not do: it leaves CET out of CPUID leaf 0xD, so the kernel does not
    switch that state, and one process's shadow stack turns up in the next.
    """
    return cached(
        "bochs",
        "Fetching the Bochs emulator from Debian 13",
        lambda folder: unpack_debian_13(folder, "bochs", "bochs-term", "bochsbios", "vgabios"),
    )


def boot_files():
    """A folder with vmlinuz, the compressed DISK_MODULES, a static busybox and the boot loader."""
    return cached("boot-files", "Fetching Linux 6.12 and a boot loader from Debian", _fetch_boot)


def _fetch_boot(folder):
    listing = call(tool("apt-cache", "a Debian system"), "pkgnames", KERNEL_PACKAGE)
    if KERNEL_PACKAGE not in listing.split():
        raise Unavailable(f"Debian 12's package {KERNEL_PACKAGE} (try apt-get update)")
    kernel = re.search(r"linux-image-6\.12\.\S+", call("apt-cache", "depends", KERNEL_PACKAGE))[0]
    patterns = {name: name for name in ["isolinux.bin", "ldlinux.c32"]}
    patterns |= {f"{name}.ko.xz": f"{name}.ko.xz" for name in DISK_MODULES}
    patterns |= {"vmlinuz": "boot/vmlinuz-*", "busybox": "bin/busybox"}
    scratch = folder / "scratch"
    scratch.mkdir(parents=True)
    call(
        "apt-get", "download", kernel, "busybox-static", "isolinux", "syslinux-common", cwd=scratch
    )
    for package in sorted(scratch.glob("*.deb")):
        call("dpkg-deb", "--extract", package, scratch)
    for name, pattern in patterns.items():
        shutil.copy(next(scratch.rglob(pattern)), folder / name)
    shutil.rmtree(scratch)


def _conda_environment(name, package):
    if not (CACHE / f"{name}.done").exists():
        tool("micromamba", f"it fetches {package} from conda-forge")

    def create(folder):
        call("micromamba", "create", "-q", "-y", "-p", folder, "-c", "conda-forge", package)

    return cached(name, f"Fetching {package} from conda-forge", create)


def gdb18():
    """The path of GDB 18, which knows the shadow stack pointer."""
    return _conda_environment("gdb18", "gdb=18.1") / "bin" / "gdb"


def cet_glibc():
    """The sysroot of a glibc 2.39 that was built with CET. Its libraries are in lib64."""
    environment = _conda_environment("cet-glibc", "sysroot_linux-64=2.39")
    return environment / "x86_64-conda-linux-gnu" / "sysroot"


def ruff():
    """The path of the Python linter, which Debian 12 lacks."""
    return _conda_environment("ruff", "ruff=0.16.9") / "bin" / "ruff"

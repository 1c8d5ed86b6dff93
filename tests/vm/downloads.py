"""What the tests fetch from Debian and conda-forge. All of it is unpacked, none installed."""

import re
import shutil

from . import debian
from .cache import CACHE, Unavailable, cached, call, tool

KERNEL_PACKAGE = "linux-image-6.12-cloud-amd64"
DISK_MODULES = ["scsi_common", "scsi_mod", "libata", "ata_piix", "sd_mod"]


def testing_root():
    """A root folder with Debian testing's glibc and compiler."""

    def fetch(folder):
        tools = ["coreutils", "dash", "findutils", "gcc", "libc6-dev", "make", "pkgconf", "sed"]
        debian.unpack(folder, ["testing"], tools)

    return cached("testing-root", "Fetching glibc and GCC from Debian testing", fetch)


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


def testing_boot_files():
    """The same with the kernel of Debian testing."""

    def fetch(folder):
        shutil.copytree(boot_files(), folder)
        kernel = ["linux-image-cloud-amd64"]
        debian.unpack(folder / "scratch", ["testing"], kernel, wanted="linux-*.deb")
        _take_files(folder, {"vmlinuz": "vmlinuz*"})

    return cached("testing-boot-files", "Fetching Linux from Debian testing", fetch)


def _take_files(folder, patterns):
    """Keep these files of what is in folder/scratch, and the disk's modules."""
    scratch = folder / "scratch"
    for name, pattern in (patterns | {f"{m}.ko.xz": f"{m}.ko.xz" for m in DISK_MODULES}).items():
        shutil.copy(next(scratch.rglob(pattern)), folder / name)
    shutil.rmtree(scratch)


def _fetch_boot(folder):
    listing = call(tool("apt-cache", "a Debian system"), "pkgnames", KERNEL_PACKAGE)
    if KERNEL_PACKAGE not in listing.split():
        raise Unavailable(f"Debian 12's package {KERNEL_PACKAGE} (try apt-get update)")
    kernel = re.search(r"linux-image-6\.12\.\S+", call("apt-cache", "depends", KERNEL_PACKAGE))[0]
    patterns = {name: name for name in ["isolinux.bin", "ldlinux.c32"]}
    patterns |= {"vmlinuz": "boot/vmlinuz-*", "busybox": "bin/busybox"}
    scratch = folder / "scratch"
    scratch.mkdir(parents=True)
    call(
        "apt-get", "download", kernel, "busybox-static", "isolinux", "syslinux-common", cwd=scratch
    )
    for package in sorted(scratch.glob("*.deb")):
        call("dpkg-deb", "--extract", package, scratch)
    _take_files(folder, patterns)


def _conda_environment(name, package, adjust=None):
    if not (CACHE / f"{name}.done").exists():
        tool("micromamba", f"it fetches {package} from conda-forge")

    def create(folder):
        call("micromamba", "create", "-q", "-y", "-p", folder, "-c", "conda-forge", package)
        if adjust:
            adjust(folder)

    return cached(name, f"Fetching {package} from conda-forge", create)


def gdb18():
    """The path of GDB 18, which knows the shadow stack pointer."""
    return _conda_environment("gdb18", "gdb=18.1") / "bin" / "gdb"


def cet_glibc():
    """The sysroot of a glibc 2.39 that was built with CET. Its libraries are in lib64."""
    environment = _conda_environment("cet-glibc", "sysroot_linux-64=2.39")
    return environment / "x86_64-conda-linux-gnu" / "sysroot"


def oldest_glibc():
    """The sysroot of glibc 2.34, the oldest that the runtime supports."""
    environment = _conda_environment("glibc-2.34", "sysroot_linux-64=2.34")
    return environment / "x86_64-conda-linux-gnu" / "sysroot"


def gcc14():
    """The folder of GCC 14's gcc and g++, which bring their own binutils.

    They use this system's glibc, as the runtime does, in place of conda-forge's older one.
    """

    def use_system_libraries(folder):
        (specs,) = folder.glob("lib/gcc/*/*/specs")
        flags = "--sysroot=/ -B/usr/lib/x86_64-linux-gnu -idirafter /usr/include/x86_64-linux-gnu"
        search = "-rpath-link /usr/lib/x86_64-linux-gnu"
        specs.write_text(f"{specs.read_text()}\n*self_spec:\n+ {flags}\n\n*link:\n+ {search}\n\n")

    return _conda_environment("gcc-14", "gxx=14", use_system_libraries) / "bin"


def ruff():
    """The path of the Python linter, which Debian 12 lacks."""
    return _conda_environment("ruff", "ruff=0.16.9") / "bin" / "ruff"

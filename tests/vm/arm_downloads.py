"""What the tests of AArch64 fetch from Debian. Each follows the version that is current."""

import lzma
import os
import re
import shutil
from pathlib import Path

from . import debian
from .cache import cached, call, fingerprint, prune
from .project import CROSS, ROOT

# GCS takes QEMU 10.2 and Linux 6.13, which Debian 13 has only as backports.
BACKPORTS = "trixie-backports"
# By page size: Debian's kernel, and the disk's drivers that are not built into it.
KERNELS = {"4k": ("cloud-arm64", []), "16k": ("arm64-16k", ["nvme", "ext4"])}
PACKAGES = """
    bash busybox-static coreutils dash diffutils findutils gdb gdbserver grep gzip libasan8
    libc-bin libcmocka-dev libstdc++6 lua5.4 mawk perl python3 sed strace tar util-linux xz-utils
    zstd
""".split()  # noqa: SIM905
ALTERNATIVES = {"awk": "mawk", "cc": "gcc"}  # The packages' scripts would make these links.


def qemu():
    """A root folder that holds qemu-system-aarch64, for this machine."""
    return cached(
        "qemu",
        "Fetching QEMU from Debian's backports",
        lambda folder: debian.unpack(folder, [BACKPORTS, "trixie"], ["qemu-system-arm"]),
    )


def _with_dependencies(tree, names):
    """The files of kernel modules, each after those that it needs."""
    for name in names:
        path = next(tree.rglob(f"{re.sub('[-_]', '[-_]', name)}.ko.xz"))
        needs = re.search(rb"\0depends=([^\0]*)", lzma.decompress(path.read_bytes()))[1].decode()
        yield from _with_dependencies(tree, filter(None, needs.split(",")))
        yield path


def boot_files(pages):
    """A folder with a static busybox, a vmlinuz for pages of that size, and its disk's modules."""
    flavour, modules = KERNELS[pages]
    busybox = sysroot() / "usr" / "bin" / "busybox"

    def fetch(folder):
        scratch = folder / "scratch"
        apt_get = debian.apt_for(scratch, BACKPORTS, architecture="arm64", kinds=["deb"])
        needs = call("apt-cache", *apt_get[2:], "depends", f"linux-image-{flavour}")
        version = re.search(r"linux-image-(\d\S+)", needs)[1]
        parts = ["binary", "modules"] if modules else ["binary"]
        call(*apt_get, "download", *(f"linux-{part}-{version}" for part in parts), cwd=scratch)
        debian.extract(scratch, scratch.glob("*.deb"))
        shutil.copy(next(scratch.rglob("vmlinuz*")), folder / "vmlinuz")
        shutil.copy(busybox, folder)
        for order, path in enumerate(dict.fromkeys(_with_dependencies(scratch, modules))):
            shutil.copy(path, folder / f"{order:02}-{path.name}")
        shutil.rmtree(scratch)

    return cached(f"boot-files-{flavour}", f"Fetching Linux ({flavour}) from Debian", fetch)


def _build_packages():
    """The packages that `make` needs."""
    lines = re.findall(r"^build:(.*)", (ROOT / "tests" / "packages.txt").read_text(), re.MULTILINE)
    return " ".join(lines).split()


def _keep_links_inside(root):
    for link in root.rglob("*"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = root / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))


def _debian_12(kind, what, packages):
    def fetch(folder):
        debian.unpack(folder, ["bookworm"], packages, "arm64")
        _keep_links_inside(folder)
        for name, program in ALTERNATIVES.items():
            if (folder / "usr" / "bin" / program).exists():
                (folder / "usr" / "bin" / name).symlink_to(program)

    folder = cached(f"{kind}-{fingerprint(sorted(set(packages)))}", what, fetch)
    prune(f"{kind}-*", keep=3)
    return folder


def sysroot():
    """Debian 12 for arm64: the guest's programs, and all that the readers are built against."""
    libraries = [name for name in _build_packages() if name.endswith("-dev")]
    return _debian_12("arm64-root", "Fetching Debian 12 for arm64", [*PACKAGES, *libraries])


def build_root():
    """The same with its own compiler."""
    packages = [*PACKAGES, *_build_packages()]
    return _debian_12("arm64-build-root", "Fetching Debian 12's GCC for arm64", packages)


def gcs_glibc():
    """The sysroot of Debian 13's glibc 2.41, which knows of GCS. Its libraries are in lib64 too."""

    def fetch(folder):
        debian.unpack(folder, ["trixie"], ["libc6-dev"], "arm64")
        _keep_links_inside(folder)
        (folder / "usr" / "lib64").rmdir()
        (folder / "usr" / "lib64").symlink_to("lib/aarch64-linux-gnu")

    return cached("arm64-gcs-glibc", "Fetching glibc for arm64 from Debian 13", fetch)


def newest_gdb():
    """A folder whose `gdb` is Debian testing's, which knows the GCS pointer.

    It starts the native one on Arm, and gdb-multiarch elsewhere.
    """

    def fetch(folder):
        debian.unpack(folder / "aarch64", ["testing"], ["gdb"], "arm64")
        if CROSS:
            debian.unpack(folder / "other", ["testing"], ["gdb-multiarch"])
        shutil.copy(Path(__file__).with_name("newest_gdb.sh"), folder / "gdb")

    return cached("arm64-newest-gdb", "Fetching GDB from Debian testing", fetch)

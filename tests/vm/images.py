"""The guest's disk and initial file system.

The disk holds each program at the path that it has on this machine, so that the paths in a core
hold on both sides.
"""

import contextlib
import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

from . import arm_downloads, downloads
from .cache import CACHE, Unavailable, cached, call, fingerprint, prune, tool
from .project import ARCH, CROSS, TRIPLET

HERE = Path(__file__).parent
CYLINDER = 16 * 63 * 512  # Bochs takes disks of whole cylinders only.
ROOT_DISK_SIZE = 16_000 * CYLINDER

# All after the first two only save emulated instructions.
KERNEL_OPTIONS = (
    "quiet panic=-1 mitigations=off nokaslr cryptomgr.notests init_on_alloc=0 lsm=capability,yama"
)

# Whichever of these this machine has. Busybox stands in for the other common commands.
PROGRAMS = """
    awk basename bash cat chmod chown cmp cp cut dash date dd diff dirname env false find gcore gdb
    gdbserver grep gzip head id kill ld.so ldd ln ls lua5.4 mkdir mkfifo mktemp mv nice nohup od
    perl printf python3 readlink realpath rm sed seq setarch setpriv setsid sh sha256sum sleep sort
    stat strace tail tar tee test timeout touch tr true uname uniq unshare wc xargs xz zstd
""".split()  # noqa: SIM905
LIBRARIES = f"/usr/lib/{TRIPLET}"
PATTERNS = [
    "/etc/ld.so.cache",
    "/usr/lib/locale/C.utf8",
    "/usr/lib/python3.*",
    "/usr/share/gdb",
    "/usr/share/perl",
    f"{LIBRARIES}/gconv",
    f"{LIBRARIES}/perl",
    f"{LIBRARIES}/perl-base",
    f"{LIBRARIES}/lib[cm].so.6",
    f"{LIBRARIES}/libdl.so.2",
    f"{LIBRARIES}/libgcc_s.so.1",
    f"{LIBRARIES}/libpthread.so.0",
    f"{LIBRARIES}/libresolv.so.2",
    f"{LIBRARIES}/librt.so.1",
    f"{LIBRARIES}/libstdc++.so.6",
    f"{LIBRARIES}/libthread_db.so.1",
    f"{LIBRARIES}/libutil.so.1",
]
UNUSED = re.compile(r"\.a$|/lib64/locale/|/share/(doc|info|locale|man|terminfo)/|/include/")


def files_under(*paths):
    """The files and symbolic links at or below the given paths."""
    for path in map(Path, paths):
        if path.is_dir() and not path.is_symlink():
            yield from files_under(*sorted(path.iterdir()))
        elif path.is_symlink() or path.is_file():
            yield path


def with_links(path):
    """A path's real file, and each symbolic link that the kernel passes on the way there."""
    reached = Path("/")
    for part in Path(path).absolute().parts[1:]:
        reached /= part
        if reached.is_symlink():
            yield reached
            if reached.exists():
                yield from with_links(reached.parent / os.readlink(reached))
        reached = Path(os.path.realpath(reached))
    if reached.is_file():
        yield reached


def shared_libraries(files):
    """The libraries that the loader would give those files that are programs or libraries."""
    if CROSS:
        return set()  # The guest has a whole system of its own.
    candidates = [path for path in files if ".so" in path.name or os.access(path, os.X_OK)]
    listing = subprocess.run(["ldd", *candidates], capture_output=True, check=False).stdout
    found = re.findall(rb"^\t(?:\S+ => )?(/.*) \(0x", listing, re.MULTILINE)
    return {Path(os.fsdecode(path)) for path in found}


def closure(paths):
    """All the files and links that it takes to use the given ones at the same paths."""
    return sorted({needed for path in paths for needed in with_links(path)})


def _own_system():
    """The guest's share of this machine's programs."""
    programs = [Path("/usr/bin", name) for name in PROGRAMS]
    matches = [path for pattern in PATTERNS for path in Path("/").glob(pattern[1:])]
    return [*files_under(*programs, *matches), Path("/bin/sh")]


def _downloaded():
    """The guest's share of the cache."""
    folders = [arm_downloads.sysroot()] if CROSS else []
    if ARCH == "aarch64":
        glibc = arm_downloads.gcs_glibc()
        folders += [glibc / "lib", glibc / "lib64", glibc / "usr/lib", glibc / "usr/lib64"]
    else:
        with contextlib.suppress(Unavailable):
            folders.append(downloads.gdb18().parents[1])
        with contextlib.suppress(Unavailable):
            glibc = downloads.cet_glibc()
            folders += [glibc / "lib64", glibc / "lib", glibc / "usr/lib64"]
    return [path for path in files_under(*folders) if not UNUSED.search(str(path))]


def root_disk(boot_files):
    """An ext4 image, made again whenever one of the files in it has changed on this machine."""
    system = [] if CROSS else _own_system()
    sources = [*system, *_downloaded()]
    versions = [(str(path), path.stat().st_mtime) for path in sources if path.exists()]
    key = fingerprint(versions, (HERE / "agent.sh").read_text(), Path(__file__).read_text())

    def make(folder):
        root = folder / "root"
        _copy_files(root, closure([*sources, *shared_libraries(system)]))
        if CROSS:
            for name in ["bin", "lib", "sbin", "usr"]:
                (root / name).symlink_to(arm_downloads.sysroot() / name)
        _add_agent(root, boot_files / "busybox")
        mke2fs = tool("mke2fs", "Debian package e2fsprogs")
        options = ["-q", "-t", "ext4", "-O", "^has_journal,^metadata_csum", "-E", "root_owner=0:0"]
        with open(folder / "disk", "wb") as disk:
            disk.truncate(ROOT_DISK_SIZE)
        call(mke2fs, *options, "-N", "200000", "-d", root, folder / "disk")
        shutil.rmtree(root)

    folder = cached(f"disk-{ARCH}-{key}", "Making the guest's disk", make)
    prune(f"disk-{ARCH}-*", keep=3)
    return folder / "disk"


def _copy_files(root, files):
    for path in files:
        copy = root / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        place = os.link if path.is_relative_to(CACHE) else shutil.copy2
        place(path, copy, follow_symlinks=False)


def _add_agent(root, busybox):
    for name in ["agent/bin", "dev", "etc", "proc", "root", "run", "sys", "tmp"]:
        (root / name).mkdir(parents=True, exist_ok=True)
    (root / "tmp").chmod(0o1777)
    shutil.copy(busybox, root / "agent" / "bin")
    shutil.copy(HERE / "agent.sh", root / "agent" / "init")
    (root / "etc" / "passwd").write_text("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:\n")
    (root / "etc" / "group").write_text("root:x:0:\nnogroup:x:65534:\n")


def initrd(boot_files, modules):
    """An initial file system that loads the kernel's modules, in order, and mounts the disk."""

    def make(folder):
        root = folder / "root"
        (root / "modules").mkdir(parents=True)
        shutil.copy(boot_files / "busybox", root)
        shutil.copy(HERE / "boot.sh", root / "init")
        for order, module in enumerate(modules):
            (root / "modules" / f"{order:02}.ko").write_bytes(lzma.decompress(module.read_bytes()))
        cpio = tool("cpio", "Debian package cpio")
        call("sh", "-c", 'find . | "$0" -o -H newc >../initrd', cpio, cwd=root)
        shutil.rmtree(root)

    version = (boot_files / "vmlinuz").stat().st_mtime
    key = fingerprint((HERE / "boot.sh").read_text(), Path(__file__).read_text(), version)
    folder = cached(f"initrd-{key}", "Making the guest's initial file system", make)
    prune("initrd-*", keep=6)
    return folder / "initrd"

"""The guest's boot CD and root disk. The disk holds this machine's programs at their own paths."""

import contextlib
import hashlib
import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

from . import downloads
from .cache import Unavailable, cached, call, prune, tool

HERE = Path(__file__).parent
CYLINDER = 16 * 63 * 512  # Bochs takes disks of whole cylinders only.
ROOT_DISK_SIZE = 16_000 * CYLINDER

KERNEL_OPTIONS = [
    "console=ttyS0,115200 quiet panic=-1",
    # With protection keys on, Bochs 3.0 reloads CET state from the wrong place in the XSAVE area,
    # and fork and threads break.
    "clearcpuid=pku",
    # These only save emulated instructions.
    "mitigations=off nokaslr ibt=off cryptomgr.notests init_on_alloc=0 lsm=capability,yama",
]

# Whichever of these this machine has. Busybox stands in for the other common commands.
PROGRAMS = """
    awk basename bash cat chmod chown cmp cp cut dash date dd diff dirname env false find gcore gdb
    gdbserver grep gzip head id kill ld.so ldd ln ls lua5.4 mkdir mkfifo mktemp mv nice nohup od
    perl printf python3 readlink realpath rm sed seq setarch setpriv setsid sh sha256sum sleep sort
    stat strace tail tar tee test timeout touch tr true uname uniq unshare wc xargs xz zstd
""".split()  # noqa: SIM905
LIBRARIES = "/usr/lib/x86_64-linux-gnu"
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
    candidates = [path for path in files if ".so" in path.name or os.access(path, os.X_OK)]
    listing = subprocess.run(["ldd", *candidates], capture_output=True, check=False).stdout
    found = re.findall(rb"^\t(?:\S+ => )?(/.*) \(0x", listing, re.MULTILINE)
    return {Path(os.fsdecode(path)) for path in found}


def closure(paths):
    """All the files and links that it takes to use the given ones at the same paths."""
    return sorted({needed for path in paths for needed in with_links(path)})


def _guest_files():
    programs = [Path("/usr/bin", name) for name in PROGRAMS]
    matches = [path for pattern in PATTERNS for path in Path("/").glob(pattern[1:])]
    system = [*files_under(*programs, *matches), Path("/bin/sh")]
    extras = []
    with contextlib.suppress(Unavailable):
        extras += files_under(downloads.gdb18().parents[1])
    with contextlib.suppress(Unavailable):
        sysroot = downloads.cet_glibc()
        extras += files_under(sysroot / "lib64", sysroot / "lib", sysroot / "usr" / "lib64")
    return system, [path for path in extras if not UNUSED.search(str(path))]


def _fingerprint(*values):
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def root_disk():
    """An ext4 image, made again whenever one of the files in it has changed on this machine."""
    system, extras = _guest_files()
    sources = [*system, *extras]
    versions = [(str(path), path.stat().st_mtime) for path in sources if path.exists()]
    key = _fingerprint(versions, (HERE / "agent.sh").read_text(), Path(__file__).read_text())

    def make(folder):
        root = folder / "root"
        _lay_out_root(root, closure([*sources, *shared_libraries(system)]))
        mke2fs = tool("mke2fs", "Debian package e2fsprogs")
        options = ["-q", "-t", "ext4", "-O", "^has_journal,^metadata_csum", "-E", "root_owner=0:0"]
        with open(folder / "disk", "wb") as disk:
            disk.truncate(ROOT_DISK_SIZE)
        call(mke2fs, *options, "-N", "200000", "-d", root, folder / "disk")
        shutil.rmtree(root)

    folder = cached(f"root-{key}", "Making the guest's disk", make)
    prune("root-*", keep=3)
    return folder / "disk"


def _lay_out_root(root, files):
    for name in ["agent/bin", "dev", "etc", "proc", "root", "run", "sys", "tmp"]:
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    for path in files:
        copy = root / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy, follow_symlinks=False)
    shutil.copy(downloads.boot_files() / "busybox", root / "agent" / "bin")
    shutil.copy(HERE / "agent.sh", root / "agent" / "init")
    (root / "etc" / "passwd").write_text("root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:\n")
    (root / "etc" / "group").write_text("root:x:0:\nnogroup:x:65534:\n")


def boot_cd(files):
    """An ISO image with the kernel in `files`, and an initial file system that mounts the disk."""
    version = (files / "vmlinuz").stat().st_mtime
    key = _fingerprint((HERE / "boot.sh").read_text(), Path(__file__).read_text(), version)

    def make(folder):
        tree = folder / "tree"
        (tree / "isolinux").mkdir(parents=True)
        shutil.copy(files / "vmlinuz", tree)
        _make_initrd(folder / "initrd", files, tree / "initrd")
        _add_boot_loader(files, tree / "isolinux")
        xorriso = tool("xorriso", "Debian package xorriso")
        boot = ["-b", "isolinux/isolinux.bin", "-c", "isolinux/boot.cat", "-no-emul-boot"]
        boot += ["-boot-load-size", "4", "-boot-info-table"]
        call(xorriso, "-as", "mkisofs", *boot, "-o", folder / "boot.iso", tree)
        shutil.rmtree(tree)

    folder = cached(f"cd-{key}", "Making the guest's boot CD", make)
    prune("cd-*", keep=3)
    return folder / "boot.iso"


def _make_initrd(root, files, output):
    (root / "modules").mkdir(parents=True)
    shutil.copy(files / "busybox", root)
    shutil.copy(HERE / "boot.sh", root / "init")
    for order, name in enumerate(downloads.DISK_MODULES):
        module = lzma.decompress((files / f"{name}.ko.xz").read_bytes())
        (root / "modules" / f"{order}-{name}.ko").write_bytes(module)
    call("sh", "-c", 'find . | ./busybox cpio -o -H newc >"$0"', output, cwd=root)
    shutil.rmtree(root)


def _add_boot_loader(files, folder):
    for name in ["isolinux.bin", "ldlinux.c32"]:
        shutil.copy(files / name, folder)
    options = " ".join(KERNEL_OPTIONS)
    (folder / "isolinux.cfg").write_text(f"default /vmlinuz initrd=/initrd {options}\n")

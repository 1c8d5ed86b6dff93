"""Other projects' source code, fetched from Debian into the cache."""

import shutil

from vm.cache import cached, call
from vm.downloads import apt_for


def _source_archive(folder, suite, package):
    call(*apt_for(folder, suite), "source", "--download-only", package, cwd=folder)
    (archive,) = folder.glob(f"{package}_*.orig.tar.*z")
    return archive


def _tidy(folder):
    shutil.rmtree(folder / "apt")
    for download in folder.glob("*_*"):
        download.unlink()


def lua():
    """The src folder of Lua 5.4, as Debian 12 has it."""

    def fetch(folder):
        archive = _source_archive(folder, "bookworm", "lua5.4")
        call("tar", "-xf", archive, "--strip-components=1", cwd=folder)
        _tidy(folder)

    return cached("lua-source", "Fetching Lua's source from Debian", fetch) / "src"


def boost_context():
    """Debian 13's Boost 1.88: its headers in usr/include, and Boost.Context's source in src."""

    def fetch(folder):
        call(*apt_for(folder, "trixie"), "download", "libboost1.88-dev", cwd=folder)
        call("dpkg-deb", "--extract", *folder.glob("*.deb"), folder)
        archive = _source_archive(folder, "trixie", "boost1.88")
        (folder / "src").mkdir()
        names = [
            "asm/*x86_64_sysv_elf_gas.S",
            "fcontext.cpp",
            "fiber.cpp",
            "posix/stack_traits.cpp",
        ]
        wanted = ["--wildcards", "--transform=s|.*/||", *(f"*/context/src/{n}" for n in names)]
        call("tar", "-xf", archive, "-C", folder / "src", *wanted)
        _tidy(folder)

    return cached("boost-context", "Fetching Boost.Context from Debian 13", fetch)


def bzip2():
    """The source of bzip2, as Debian 12 has it."""

    def fetch(folder):
        archive = _source_archive(folder, "bookworm", "bzip2")
        (folder / "src").mkdir()
        call("tar", "-xf", archive, "--strip-components=1", cwd=folder / "src")
        _tidy(folder)

    return cached("bzip2-source", "Fetching bzip2's source from Debian", fetch) / "src"

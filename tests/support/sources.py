"""Other projects' source code, fetched from Debian into the cache."""

import shutil

from vm.cache import cached, call, tool
from vm.debian import apt_for


def _source_archive(folder, suite, package):
    call(*apt_for(folder, suite), "source", "--download-only", package, cwd=folder)
    (archive,) = folder.glob(f"{package}_*.orig.tar.*z")
    return archive


def _tidy(folder):
    shutil.rmtree(folder / "apt")
    for download in folder.glob("*_*"):
        download.unlink()


def _unpack(folder, package, suite="bookworm"):
    """Unpack a source package into folder/src, and return that."""
    archive = _source_archive(folder, suite, package)
    (folder / "src").mkdir()
    call("tar", "-xf", archive, "--strip-components=1", cwd=folder / "src")
    _tidy(folder)
    return folder / "src"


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


def _as_released(package, title, suite="bookworm"):
    """The source of a package, without Debian's patches."""

    def fetch(folder):
        _unpack(folder, package, suite)

    return cached(f"{package}-source", f"Fetching {title}'s source from Debian", fetch) / "src"


def bzip2():
    return _as_released("bzip2", "bzip2")


def jsoncpp():
    return _as_released("libjsoncpp", "JsonCpp")


def libuv():
    return _as_released("libuv1", "libuv")


def lpeg():
    return _as_released("lua-lpeg", "LPeg")


def zstd():
    return _as_released("libzstd", "zstd")


def muparser():
    return _as_released("muparser", "muParser")


def double_conversion():
    return _as_released("double-conversion", "double-conversion")


def tinyxml2():
    return _as_released("tinyxml2", "TinyXML-2")


def libgc():
    return _as_released("libgc", "libgc")


def libpng():
    return _as_released("libpng1.6", "libpng")


def cmark():
    return _as_released("cmark", "cmark")


def jhead():
    return _as_released("jhead", "jhead")


def tree():
    return _as_released("tree", "tree")


def figlet():
    return _as_released("figlet", "FIGlet")


def pcre2():
    return _as_released("pcre2", "PCRE2")


def libtommath():
    """Debian 12's has no CMake build."""
    return _as_released("libtommath", "LibTomMath", "trixie")


def jq():
    """The source of jq 1.6, as Debian 12 has it, with a configure script."""

    def fetch(folder):
        source = _unpack(folder, "jq")
        call(tool("autoreconf", "Debian package autoconf"), "-fi", cwd=source)

    return cached("jq-source", "Fetching jq's source from Debian", fetch) / "src"


def sqlite():
    """A folder with SQLite's amalgamation and its shell, made from Debian 12's source."""

    def fetch(folder):
        tool("tclsh", "Debian package tcl")
        source = _unpack(folder, "sqlite3")
        wanted = ["sqlite3.c", "sqlite3.h", "shell.c"]
        call("./configure", cwd=source)
        call("make", *wanted, cwd=source)
        for name in wanted:
            shutil.move(source / name, folder)
        shutil.rmtree(source)

    return cached("sqlite-source", "Fetching SQLite's source from Debian", fetch)

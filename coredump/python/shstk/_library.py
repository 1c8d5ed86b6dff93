"""Loading libshstk-trace, and the conventions of calling it."""

import ctypes
import functools
import itertools
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from . import _binding, errors

SONAME = "libshstk-trace.so.0"

AnyPath = str | bytes | os.PathLike[str] | os.PathLike[bytes]
StructType = TypeVar("StructType", bound=ctypes.Structure)


def _library_path() -> str:
    """In a checkout's build/ or $SHSTK_BUILD, or beside an installed package, or the system's."""
    parent = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    if not _binding.IS_INSTALLED:
        build = os.environ.get("SHSTK_BUILD") or f"{parent}/../../build"
        return os.path.normpath(f"{build}/{SONAME}")
    installed = os.path.normpath(f"{parent}/../../lib/shstk/{SONAME}")
    return installed if os.path.exists(installed) else SONAME


@functools.cache
def library() -> ctypes.CDLL:
    """Loaded on first use, since GDB imports this package whenever it starts."""
    try:
        loaded = ctypes.CDLL(_library_path())
    except OSError as error:
        raise errors.AbsentError(
            f"cannot load shstk's engine: {error}; build it with make"
        ) from None
    for name, (result, *parameters) in _binding.FUNCTIONS.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, parameters
    return loaded


def sized(kind: type[StructType], **fields: object) -> StructType:
    return kind(size=ctypes.sizeof(kind), **fields)


def c_string(text: AnyPath | None) -> bytes | None:
    encoded = None if text is None else os.fsencode(text)
    if encoded and b"\0" in encoded:
        raise ValueError("embedded null byte")
    return encoded


def c_strings(texts: Sequence[AnyPath], name: str) -> "ctypes.Array[ctypes.c_char_p]":
    if isinstance(texts, str | bytes):
        raise TypeError(f"{name} takes a list of paths or patterns, and not one string")
    return (ctypes.c_char_p * len(texts))(*map(c_string, texts))


def c_integer(number: int, name: str, least: int = 0) -> int:
    """ctypes would cut a large number short, and so name some other process or thread."""
    if not least <= number < 1 << 31:
        raise ValueError(f"{name} is out of range: {number}")
    return number


def take_string(address: int | None) -> str:
    """Decode and free a string that the library made."""
    if not address:
        raise MemoryError
    try:
        return ctypes.string_at(address).decode()
    finally:
        ctypes.CDLL(None).free(ctypes.c_void_p(address))


def written(write: Callable[[int], object]) -> str:
    """The text that a function of the library writes to the FILE that it is given."""
    libc, text, size = ctypes.CDLL(None), ctypes.c_void_p(), ctypes.c_size_t()
    libc.open_memstream.restype = ctypes.c_void_p
    if not (stream := libc.open_memstream(ctypes.byref(text), ctypes.byref(size))):
        raise MemoryError
    write(stream)
    failed = libc.ferror(ctypes.c_void_p(stream)) | libc.fclose(ctypes.c_void_p(stream))
    result = take_string(text.value)
    if failed:
        raise MemoryError
    return result


def escape(text: str | bytes) -> str:
    """A name or path from a program, made safe for a terminal: controls become \\xNN."""
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    return "\\x00".join(take_string(library().shstk_escape(part)) for part in data.split(b"\0"))


def is_system_code(function: str | None, file: AnyPath | None, module: AnyPath | None) -> bool:
    """Whether a frame is of the C or C++ library, or other code that signatures pass over."""
    return bool(library().shstk_is_system_code(*map(c_string, (function, file, module))))


def listed(function: Callable[[int, int], bytes], owner: int) -> list[bytes]:
    """The strings that a function gives, by index, until it gives NULL."""
    return list(itertools.takewhile(bool, (function(owner, index) for index in itertools.count())))


def register_names(machine: int) -> tuple[str, ...]:
    """Those that a `Target` of this ELF e_machine may give; none if it is not supported."""
    names = listed(library().shstk_register_name, machine)
    return tuple(name.decode() for name in names)

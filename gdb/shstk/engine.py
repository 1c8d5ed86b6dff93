"""The trace engine, through ctypes. The other side of each declaration is in bridge.c."""

import ctypes
import enum
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint, c_uint32, c_uint64, c_void_p
from typing import Any, TypeVar

import gdb

# In the engine's order.
REGISTER_NAMES = (
    *("rip", "rsp", "rbp", "rbx", "r12", "r13", "r14", "r15"),
    *("rax", "rdx", "rcx", "rsi", "rdi", "r8", "r9", "r10", "r11"),
)
STYLE_NAMES = ("plain", "address", "function", "file", "variable", "alert", "aside")

T = TypeVar("T")


class Text(enum.IntEnum):
    REPORT = 0
    JSON = 1
    REFUSAL = 2
    OVERWRITTEN = 3
    WARNINGS = 4


class Registers(ctypes.Structure):
    _fields_ = (("known", c_uint64), ("value", c_uint64 * 33))

    @classmethod
    def from_names(cls, values: Mapping[str, int]) -> "Registers":
        registers = cls()
        for number, name in enumerate(REGISTER_NAMES):
            if name in values:
                registers.value[number] = values[name]
                registers.known |= 1 << number
        return registers

    def by_name(self) -> dict[str, int]:
        names = enumerate(REGISTER_NAMES)
        return {name: self.value[number] for number, name in names if self.known >> number & 1}


class Frame(ctypes.Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("pc", "stack_pointer", "cfa", "function")),
        ("caller", Registers),
        *((name, c_bool) for name in ("needs_help", "ends_backtrace", "overwritten")),
    )


class ReportOptions(ctypes.Structure):
    _fields_ = (
        ("limit", c_size_t),
        ("check", c_bool),
        ("source", c_bool),
        ("source_context", c_uint),
        ("styles", c_char_p * len(STYLE_NAMES)),
    )


READ_MEMORY = ctypes.PYFUNCTYPE(c_size_t, c_void_p, c_uint64, c_void_p, c_size_t)
FIND_FILE = ctypes.PYFUNCTYPE(c_void_p, c_uint64)

# Each function's result, then its parameters.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "error": (c_char_p,),
    "open_files": (c_void_p, c_char_p, POINTER(c_char_p), c_size_t, c_int),
    "close_files": (None, c_void_p),
    "open": (c_void_p, c_void_p, c_char_p, c_int, c_bool),
    "close": (None, c_void_p),
    "read_core": (c_bool, c_void_p, c_char_p),
    "set_memory": (None, c_void_p, READ_MEMORY),
    "read_native_layout": (c_bool, c_void_p, c_int),
    "set_remote_layout": (c_bool, c_void_p, c_char_p, POINTER(c_uint64), c_size_t),
    "add_thread": (c_bool, c_void_p, c_int, POINTER(Registers), c_uint64, c_uint64, c_bool),
    "set_signal": (None, c_void_p, c_int, c_int, c_uint64),
    "collect": (c_bool, c_void_p, FIND_FILE),
    "may_have_refusal": (c_bool, c_void_p),
    "finish": (c_bool, c_void_p),
    "text": (c_char_p, c_void_p, c_int, POINTER(ReportOptions)),
    "frame": (c_bool, c_void_p, c_size_t, POINTER(Frame)),
    "hook_frame": (c_bool, c_void_p, c_size_t, POINTER(Frame)),
}


def library_path() -> str:
    """Beside an installed extension, or in the build folder of a checkout."""
    extension = os.path.dirname(os.path.dirname(__file__))
    places = [
        os.path.normpath(f"{extension}/{folder}/libshstk-gdb.so")
        for folder in ("../../lib/shstk", "../build")
    ]
    in_checkout = os.path.exists(f"{extension}/bridge.c")
    return places[in_checkout]


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.PyDLL(library_path())
    except OSError as error:
        raise gdb.GdbError(f"Cannot load shstk's engine: {error}. Build it with make.") from None
    for name, (result, *parameters) in SIGNATURES.items():
        function = getattr(loaded, f"bridge_{name}")
        function.restype, function.argtypes = result, parameters
    return loaded


def checked(result: T) -> T:
    if result is None or result is False:
        message = library().bridge_error().decode(errors="backslashreplace")
        raise gdb.GdbError(f"Cannot trace the inferior: {message}.")
    return result


class Files:
    """The programs and debug files that have been opened."""

    def __init__(self, sysroot: str, debug_dirs: Sequence[str], native_pid: int) -> None:
        dirs = (c_char_p * len(debug_dirs))(*map(os.fsencode, debug_dirs))
        root = os.fsencode(sysroot) or None
        self.handle = checked(library().bridge_open_files(root, dirs, len(dirs), native_pid))

    def close(self) -> None:
        library().bridge_close_files(self.handle)


class Session:
    """One analysis: describe the target, `collect`, `finish`, then ask for text or frames."""

    def __init__(self, files: Files, executable: str, thread: int, compare: bool) -> None:
        self._library = library()
        self._interruption: BaseException | None = None
        self._keep_alive: list[object] = []
        path = os.fsencode(executable) or None
        self._handle = checked(self._library.bridge_open(files.handle, path, thread, compare))

    def close(self) -> None:
        self._library.bridge_close(self._handle)

    def _call(self, name: str, *arguments: object) -> Any:
        result = getattr(self._library, f"bridge_{name}")(self._handle, *arguments)
        if self._interruption:
            raise self._interruption
        return result

    def _callback(self, prototype: Any, function: Callable[..., int]) -> object:
        """An exception cannot pass through C, so it waits until the engine has returned."""

        def guarded(*arguments: int) -> int:
            try:
                return 0 if self._interruption else function(*arguments)
            except BaseException as error:
                self._interruption = error
                return 0

        self._keep_alive.append(callback := prototype(guarded))
        return callback

    def read_core(self, path: str) -> None:
        checked(self._call("read_core", os.fsencode(path)))

    def set_memory(self, read: Callable[[int, int], bytes]) -> None:
        def copy(_context: int, address: int, buffer: int, size: int) -> int:
            data = read(address, size)
            ctypes.memmove(buffer, data, len(data))
            return len(data)

        self._call("set_memory", self._callback(READ_MEMORY, copy))

    def read_native_layout(self, tid: int) -> None:
        checked(self._call("read_native_layout", tid))

    def set_remote_layout(self, maps: str, auxiliary_vector: Sequence[int]) -> None:
        words = (c_uint64 * len(auxiliary_vector))(*auxiliary_vector)
        checked(self._call("set_remote_layout", os.fsencode(maps), words, len(words)))

    def add_thread(self, tid: int, values: Mapping[str, int], is_native: bool) -> None:
        pointers = values.get("fs_base", 0), values.get("pl3_ssp", 0)
        checked(self._call("add_thread", tid, Registers.from_names(values), *pointers, is_native))

    def set_signal(self, number: int, code: int, address: int) -> None:
        self._call("set_signal", number, code, address)

    def collect(self, find_file: Callable[[int], str]) -> None:
        def find(address: int) -> int:
            if not (path := find_file(address)):
                return 0
            self._keep_alive.append(buffer := ctypes.create_string_buffer(os.fsencode(path)))
            return ctypes.addressof(buffer)

        checked(self._call("collect", self._callback(FIND_FILE, find)))

    def may_have_refusal(self) -> bool:
        return bool(self._call("may_have_refusal"))

    def finish(self) -> None:
        checked(self._call("finish"))

    def text(self, kind: Text, options: ReportOptions | None = None) -> str:
        text: bytes = checked(self._call("text", kind, options))
        return text.decode()

    def frames(self) -> Iterator[Frame]:
        index = 0
        while self._call("frame", index, frame := Frame()):
            if self._call("hook_frame", index, hook := Frame()):
                yield hook
            yield frame
            index += 1

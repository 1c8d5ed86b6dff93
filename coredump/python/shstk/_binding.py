"""libshstk-trace's headers, read into ctypes.

SHSTK_STYLE_FILE becomes STYLE_FILE, struct shstk_reader_options becomes ReaderOptions, and the type
of its callback may_download becomes ReaderOptionsMayDownload. Only the plain C that those headers
use is understood. A test has the compiler confirm each constant and each field.
"""

import ctypes
import os
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...


FUNCTIONS: dict[str, list[Any]] = {}
"""Each function's result, then its parameters."""

# An installed package has its own copy of the headers.
_PACKAGE = os.path.dirname(os.path.realpath(__file__))
IS_INSTALLED = os.path.exists(f"{_PACKAGE}/trace.h")
_HEADERS = _PACKAGE if IS_INSTALLED else f"{_PACKAGE}/../../include/shstk"

# By the first word of a type. None also stands for each opaque struct, to which C only points.
_types: dict[str, Any] = {"void": None, "enum": ctypes.c_int, "unsigned": ctypes.c_uint}
_types |= {name: getattr(ctypes, f"c_{name}") for name in ("bool", "char", "int", "size_t")}
_types |= {
    f"{u}int{n}_t": getattr(ctypes, f"c_{u}int{n}") for u in ("", "u") for n in (8, 16, 32, 64)
}


def _class_name(name: str) -> str:
    return name.removeprefix("shstk_").title().replace("_", "")


def _type_of(declaration: str) -> Any:
    words = declaration.replace("*", " ").split()
    base = next(word for word in words if word not in ("const", "struct"))
    kind = _types.get(base) if "*" in declaration else _types[base]
    for _ in range(declaration.count("*")):
        if (
            kind is ctypes.c_char
        ):  # ctypes would copy a string that it must free, and lose its address
            kind = ctypes.c_char_p if "const" in words else ctypes.c_void_p
        else:
            kind = ctypes.POINTER(kind) if kind else ctypes.c_void_p
    _, is_array, length = declaration.rstrip("]").partition("[")
    return kind * int(length) if is_array else kind


def _name_of(declaration: str) -> str:
    return declaration.partition("[")[0].replace("*", " ").split()[-1]


def _signature(result: str, parameters: str) -> list[Any]:
    return [_type_of(each) for each in (result, *parameters.split(","))]


def _field(owner: str, declaration: str) -> tuple[str, Any]:
    if "(" not in declaration:
        return _name_of(declaration), _type_of(declaration)
    result, name, parameters = declaration.replace(")", "").replace("(*", "(").split("(")
    # A callback must keep the string that it returns, so it gives an address.
    prototype = ctypes.CFUNCTYPE(*_signature(result.replace("const", ""), parameters))
    globals()[owner + _class_name(name)] = prototype
    return name, prototype


def _read_header(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        text = re.sub(r"/\*.*?\*/|#[^\n]*", "", file.read(), flags=re.DOTALL)
    for body in re.findall(r"\nenum \w+ \{([^}]*)", text):
        globals().update({name: n for n, name in enumerate(re.findall(r"SHSTK_(\w+)", body))})
    for tag, body in re.findall(r"\nstruct (\w+) \{([^}]*)", text):
        name = _class_name(tag)
        fields = [_field(name, each) for each in body.split(";")[:-1]]
        globals()[name] = _types[tag] = type(name, (ctypes.Structure,), {"_fields_": fields})
    for start, parameters in re.findall(r"\n(\w[\w *]*)\(([^)]*)\);", text):
        FUNCTIONS[_name_of(start)] = _signature(start, parameters)


for _header in "trace.h", "group.h", "profile.h":
    _read_header(f"{_HEADERS}/{_header}")

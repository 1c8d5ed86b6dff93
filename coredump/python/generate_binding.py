"""Prints shstk/_binding.py: the declarations of libshstk-trace's headers, for ctypes.

`make binding` runs this. The result is kept in the repository, so that building needs no Python.
"""

import re
from pathlib import Path
from typing import Any

import pycparser
from pycparser import c_ast

INCLUDE = Path(__file__).resolve().parents[1] / "include" / "shstk"
HEADERS = ("trace.h", "group.h", "profile.h")
SCALARS = {
    "void": "None",
    "bool": "c_bool",
    "char": "c_char",
    "int": "c_int",
    "unsigned": "c_uint",
    "size_t": "c_size_t",
    "int32_t": "c_int32",
    "int64_t": "c_int64",
    "uint8_t": "c_uint8",
    "uint16_t": "c_uint16",
    "uint64_t": "c_uint64",
    "FILE": "None",
}
PREAMBLE = '''\
"""libshstk-trace's headers, for ctypes. Written by generate_binding.py: do not edit."""

# fmt: off
# ruff: noqa: E501, F403, F405
from ctypes import *
from typing import Any
'''


def parse_headers() -> list[Any]:
    """The headers have no conditions but their guards, so they need no preprocessor."""
    text = "".join((INCLUDE / name).read_text() for name in HEADERS)
    text = re.sub(r"/\*.*?\*/|#ifdef __cplusplus.*?#endif", "", text, flags=re.DOTALL)
    text = re.sub(r"^#.*", "", text, flags=re.MULTILINE)
    typedefs = "".join(
        f"typedef int {name};" for name in SCALARS if re.search("_t|bool|FILE", name)
    )
    declarations = pycparser.CParser().parse(typedefs + text).ext
    return [each for each in declarations if isinstance(each, c_ast.Decl)]


def class_name(name: str) -> str:
    return name.removeprefix("shstk_").title().replace("_", "")


class Translator:
    def __init__(self) -> None:
        self.structs: set[str] = set()  # those that have fields; the others are opaque
        self.constants: list[str] = []
        self.classes: list[str] = []
        self.functions: list[str] = []

    def ctype(self, node: Any) -> str:
        if isinstance(node, c_ast.ArrayDecl):
            return f"{self.ctype(node.type)} * {node.dim.value}"
        if isinstance(node, c_ast.PtrDecl):
            return self.pointer_to(node.type)
        if isinstance(node.type, c_ast.Enum):
            return "c_int"
        if isinstance(node.type, c_ast.Struct):
            return class_name(node.type.name) if node.type.name in self.structs else "None"
        return SCALARS[" ".join(node.type.names)]

    def pointer_to(self, node: Any) -> str:
        target = self.ctype(node)
        if target == "c_char":  # ctypes would copy a string that it must free, and lose its address
            return "c_char_p" if "const" in node.quals else "c_void_p"
        return "c_void_p" if target == "None" else f"POINTER({target})"

    def signature(self, function: Any) -> str:
        parameters = [self.ctype(parameter.type) for parameter in function.args.params]
        return ", ".join([self.ctype(function.type), *parameters])

    def field(self, owner: str, field: Any) -> str:
        if not isinstance(getattr(field.type, "type", None), c_ast.FuncDecl):
            return self.ctype(field.type)
        # A callback must keep the string that it returns, so it gives an address.
        signature = re.sub("^c_char_p", "c_void_p", self.signature(field.type.type))
        name = owner + class_name(field.name)
        self.constants.append(f"{name} = CFUNCTYPE({signature})")
        return name

    def add(self, name: str | None, node: Any) -> None:
        if isinstance(node, c_ast.FuncDecl):
            self.functions.append(f'    "{name}": ({self.signature(node)}),')
        elif isinstance(node, c_ast.Enum):
            for number, item in enumerate(node.values.enumerators):
                assert item.value is None, f"{item.name} has a value of its own"
                self.constants.append(f"{item.name.removeprefix('SHSTK_')} = {number}")
        elif node.decls:
            self.structs.add(node.name)
            owner = class_name(node.name)
            fields = [f'        ("{each.name}", {self.field(owner, each)}),' for each in node.decls]
            self.classes += ["", f"class {owner}(Structure):", "    _fields_ = (", *fields, "    )"]


def main() -> None:
    translator = Translator()
    for declaration in parse_headers():
        translator.add(declaration.name, declaration.type)
    print(PREAMBLE, *translator.constants, *translator.classes, "", sep="\n")
    print("# Each function's result, then its parameters.")
    print("FUNCTIONS: dict[str, tuple[Any, ...]] = {", *translator.functions, "}", sep="\n")


if __name__ == "__main__":
    main()

"""Seeded programs in C and C++ whose output depends on every register that is live at a gate.

A program has no undefined behaviour, and prints the same with any compiler, flags and architecture:
one line for each of its functions. To see one:

    PYTHONPATH=tests python3 -m support.generator.program SEED c|c++
"""

import sys
from dataclasses import replace
from random import Random

from support.generator.body import Body
from support.generator.functions import NO_CALLER_SAVED, ORDINARY, Function, choose_function
from support.generator.statements import TIED_REGISTERS, statements_of

THIN_FUNCTIONS, OTHER_FUNCTIONS = 12, 10
LINKAGES = ["static", "static", "", "", '__attribute__((visibility("hidden")))']
# A section that several functions share is entered more than once.
PLACES = [""] * 6 + [f'__attribute__((section("{name}")))' for name in ("one", "one", ".text.two")]


class Program:
    def __init__(self, seed, is_cxx):
        self.random, self.is_cxx = Random(seed), is_cxx
        self.functions = []
        self.parts = ['#include "cc/generated/prelude.h"']

    def new_name(self):
        return f"f{len(self.functions)}"

    def body(self, function):
        return Body(self.random, function, self.functions, self.is_cxx)

    def text_of(self, function):
        body = self.body(function)
        return "\n".join([*body.opening(), *statements_of(body), body.leave(body.everything())])

    def define(self, function, text, place=""):
        # The assembler's name is given so that an alias can spell it in C++ too.
        start = f"{self.random.choice(LINKAGES)} NOINLINE {place} {function.declarator()}".strip()
        self.parts.append(f'{start} __asm__("{function.name}");\n{start} {{\n{text}\n}}')
        self.functions.append(function)

    def add_function(self, is_thin):
        function = choose_function(self.random, self.new_name(), is_thin, self.is_cxx)
        function.is_thin |= function.convention is NO_CALLER_SAVED
        text, place = self.text_of(function), self.random.choice(PLACES)
        self.define(function, text, place)
        other, choice = replace(function, name=self.new_name()), self.random.random()
        if choice < 0.2:
            self.define(other, text, place)  # GCC makes one of two such twins an alias.
        elif choice < 0.35:
            self.parts.append(f'{other.declarator()} __attribute__((alias("{function.name}")));')
            self.functions.append(other)
        elif choice < 0.55 and function.convention is not NO_CALLER_SAVED:
            self.add_forwarder(other, function)

    def add_forwarder(self, function, callee):
        """All its arguments are still in their registers at the gate before its tail call."""
        rest = "".join(f", p{n}" for n in range(1, len(function.parameters)))
        kind = function.parameters[0]
        lines = [f"volatile u64 cells[4]; u64 x = OF_{kind}(p0); cells[x & 3] = x + 1;"]
        lines += [f"x = cells[x & 3]; return {callee.name}(TO_{kind}(x){rest});"]
        self.define(function, "\n".join(lines))

    def add_late_prologue(self, register):
        """Only one path needs a frame, and a register is in use where that path sets it up."""
        function = Function(self.new_name(), ORDINARY, ["u64"], "u64", is_thin=True)
        uses = [f"twice_{register}(tied)", f"low_{register}(tied, p0)", "tied"]
        first, second = self.random.choices(uses, k=2)
        self.define(
            function,
            f"u64 tied = in_{register}(p0 * 9);\n"
            f"if (p0 >> {self.random.randrange(9)} & 1) return {first};\n"
            f"return in_{register}(descend(1, {second}) >> 1);",
        )

    def add_class(self):
        """GCC emits each constructor and destructor under two names, one of them an alias."""
        name = f"Class{len(self.functions)}"
        user = Function(self.new_name(), ORDINARY, ["u64"], "u64", is_thin=True)
        work = self.text_of(user)
        uses = [
            "return object.cells[p0 & 3];",
            "return object.cells[p0 & 3] + object.first(p0);",
            "Right *volatile base = &object; return base->second(p0);",
        ]
        self.parts.append(
            f"struct {name} : Left, Right {{ u64 cells[4]; NOINLINE {name}(u64); "
            f"NOINLINE ~{name}(); NOINLINE u64 first(u64); u64 second(u64); }};\n"
            f"{name}::{name}(u64 x) {{ for (u64 i = 0; i < 4; i++) cells[i] = x >> i; }}\n"
            f"{name}::~{name}() {{ trail += cells[trail & 3]; }}\n"
            f"u64 {name}::first(u64 p0) {{\n{work}\n}}\n"
            f"u64 {name}::second(u64 x) {{ return first(x + right) + cells[x & 3]; }}"
        )
        self.define(user, f"{name} object(p0); {self.random.choice(uses)}")

    def add_caller(self, callee):
        """It calls one function with its registers full. It has no gate, so that the function's
        own gate is the first of a thread."""
        function = Function(f"call_{callee.name}", ORDINARY, ["u64"], "u64", is_thin=False)
        body = self.body(function)
        call = body.call(callee)
        if callee.may_throw:
            call = f"try {{ {call} }} catch (u64 thrown) {{ {body.absorb('thrown')} }}"
        text = "\n".join([*body.opening(), call, body.leave(body.everything())])
        self.parts.append(f"SHSTK_UNINSTRUMENTED static {function.declarator()} {{\n{text}\n}}")

    def add_main(self):
        for function in self.functions:
            self.add_caller(function)
        reports = (f'report("{each.name}", call_{each.name});\n' for each in self.functions)
        self.parts.append(f"int main(void) {{\n{''.join(reports)}}}\n")


def generate(seed, language):
    """The text of a program in "c" or "c++". It needs tests/programs on the include path."""
    program = Program(seed, is_cxx=language == "c++")
    for number in range(THIN_FUNCTIONS):
        program.add_function(is_thin=True)
        if program.is_cxx and number % 4 == 1:
            program.add_class()
    for register in range(TIED_REGISTERS):
        program.add_late_prologue(register)
    for _ in range(OTHER_FUNCTIONS):
        program.add_function(is_thin=False)
    program.add_main()
    return "\n\n".join(program.parts)


if __name__ == "__main__":
    print(generate(int(sys.argv[1]), sys.argv[2]), end="")

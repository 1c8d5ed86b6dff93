"""The signature of a generated function, and how one is chosen."""

from dataclasses import dataclass

# The prelude has TO_type() and OF_type() for each.
INTEGERS = ["u64"] * 5 + ["unsigned"]
REGISTER_TYPES = [*INTEGERS, *INTEGERS, "double", "double", "vector"]
ALL_TYPES = [*REGISTER_TYPES, "u128", "extended", "pair", "quad"]


@dataclass(frozen=True)
class Convention:
    macro: str
    parameter_types: list
    result_types: list
    most_parameters: int


# Clang 14 restores rax at the end of a function that keeps its caller's registers, so those return
# nothing. Clang also takes the upper half of a narrow argument's register to be kept, where the
# convention keeps that register otherwise.
ORDINARY = Convention("", ALL_TYPES, ALL_TYPES, 9)
NO_CALLER_SAVED = Convention("NO_CALLER_SAVED", ["u64"], ["void"], 3)
# The eleventh argument is in r11. A twelfth would leave no register for the target of a tail call.
PRESERVE_NONE = Convention("PRESERVE_NONE", ["u64"], INTEGERS, 11)
ODD_CONVENTIONS = [
    NO_CALLER_SAVED,
    Convention("PRESERVE_MOST", INTEGERS, ["void"], 4),
    Convention("PRESERVE_ALL", REGISTER_TYPES, ["void"], 4),
    PRESERVE_NONE,
    Convention("REGCALL", ["u64"] * 6 + ["double"], REGISTER_TYPES, 12),
    Convention("SWIFTCALL", REGISTER_TYPES, ["u64", "pair", "quad", "quad"], 7),
    Convention("MS_ABI", REGISTER_TYPES, REGISTER_TYPES, 6),
    Convention("KEEPS_VECTORS", REGISTER_TYPES, REGISTER_TYPES, 6),
]


@dataclass
class Function:
    """A thin one uses few registers, so -fipa-ra lets its callers keep values in the others."""

    name: str
    convention: Convention
    parameters: list
    result: str
    is_thin: bool
    may_throw: bool = False
    cost: int = 1  # at most how many statements one call runs

    def declarator(self):
        parameters = ", ".join(f"{kind} p{n}" for n, kind in enumerate(self.parameters))
        return f"{self.convention.macro} {self.result} {self.name}({parameters})".strip()


def choose_function(random, name, is_thin, is_cxx):
    convention = random.choice(ODD_CONVENTIONS) if random.random() < 0.4 else ORDINARY
    if convention is ORDINARY and is_thin:
        return Function(name, convention, ["u64"] * random.randint(1, 2), "u64", is_thin)
    most = convention.most_parameters
    count = random.choice([most, random.randint(1, most)])
    parameters = random.choices(convention.parameter_types, k=count)
    # The unwinder restores only the registers that the ordinary convention keeps.
    may_throw = is_cxx and convention is ORDINARY and random.random() < 0.4
    result = random.choice(convention.result_types)
    return Function(name, convention, parameters, result, is_thin, may_throw)

"""The body of a generated function: its variables, its expressions and its calls.

Every variable is folded into the result, so all of them are live across every call. Arithmetic is
unsigned, and expressions have no side effects, so the order of evaluation does not matter.
"""

import contextlib

from support.generator.functions import ORDINARY, PRESERVE_NONE

MOST_COST = 1500  # It keeps a program's run to a few milliseconds.


class Body:
    def __init__(self, random, function, callees, is_cxx):
        self.random, self.function, self.callees, self.is_cxx = random, function, callees, is_cxx
        integers = random.randint(1, 2) if function.is_thin else random.randint(7, 14)
        reals = 0 if function.is_thin else random.choice([0, 0, 2, 10])
        self.integers = [f"v{n}" for n in range(integers)]
        self.reals = [f"d{n}" for n in range(reals)]
        # Clang 19 loses the base pointer of such a frame in a call that keeps no register.
        self.has_dynamic_frame = not function.is_thin and random.random() < 0.3
        self.depth = 0  # of nested statements
        self.repeats = 1  # how often the loops around this place run it
        self.is_in_try = False
        self._names = 0

    def new_name(self, stem):
        self._names += 1
        return f"{stem}{self._names}"

    @contextlib.contextmanager
    def changed(self, **attributes):
        before = {name: getattr(self, name) for name in attributes}
        vars(self).update(attributes)
        yield
        vars(self).update(before)

    def variable(self):
        return self.random.choice(self.integers)

    def expression(self):
        a, b, count = self.variable(), self.variable(), self.random.randint(1, 63)
        forms = [a, f"{a} + {count}", f"{a} * {count | 1} + ({b} >> 9)", f"ROTATE({a}, {count})"]
        return f"({self.random.choice([*forms, f'{a} ^ {b} >> {count}'])})"

    def condition(self):
        a, b, shift = self.variable(), self.expression(), self.random.randrange(12)
        rare = f"({a} >> {shift} & 3) == 1"
        forms = [rare, f"__builtin_expect({rare}, 0)", f"{a} >> {shift} & 1", f"{a} < {b}"]
        return self.random.choice([*forms, f"(long){a} > (long){b}", f"is_below({a}, {b})"])

    def absorb(self, value):
        """A statement that mixes a value, which must not change a variable, into a variable."""
        variable = self.variable()
        return f"{variable} = ({variable} ^ {variable} >> 31) * 5 + ({value});"

    def may_throw(self):
        return self.is_in_try or self.function.may_throw

    def may_catch(self):
        return self.is_cxx and self.function.convention is ORDINARY

    def choose_callee(self, suits=lambda callee: True):
        """One of the earlier functions, or None if none will do."""
        allowance = (MOST_COST - self.function.cost) // self.repeats
        callees = [
            callee
            for callee in filter(suits, self.callees)
            if callee.cost <= allowance
            and (callee.is_thin or not self.function.is_thin)
            and not (self.has_dynamic_frame and callee.convention is PRESERVE_NONE)
            and (self.may_throw() or not callee.may_throw)
        ]
        if not callees:
            return None
        callee = self.random.choice(callees)
        self.function.cost += callee.cost * self.repeats
        return callee

    def arguments(self, callee):
        return ", ".join(f"TO_{kind}({self.expression()})" for kind in callee.parameters)

    def call(self, callee, by=None):
        """A statement that calls it, by its name or by a pointer, and uses what it returns."""
        call = f"{by or callee.name}({self.arguments(callee)})"
        if callee.result == "void":
            return f"{call};"
        return f"{{ {callee.result} got = {call}; {self.absorb(f'OF_{callee.result}(got)')} }}"

    def opening(self):
        """Declares the variables, and gives each parameter a part in them."""
        given = [f"OF_{kind}(p{n})" for n, kind in enumerate(self.function.parameters)]
        lines = []
        for n, name in enumerate(self.integers):
            own = given[n :: len(self.integers)]
            start = " + 3 * ".join(own) or f"ROTATE(v{n - 1}, 23) * 9 + {n} + unknown_zero"
            lines.append(f"u64 {name} = {start};")
        return lines + [f"double {name} = TO_double({self.expression()});" for name in self.reals]

    def leave(self, value):
        """A statement that returns."""
        if self.function.result == "void":
            return f"{{ trail = trail * 7 + ({value}); return; }}"
        return f"{{ u64 result = {value}; return TO_{self.function.result}(result); }}"

    def everything(self):
        values = self.integers + [f"OF_double({name})" for name in self.reals]
        return " + ".join(f"ROTATE({value}, {n + 1})" for n, value in enumerate(values))

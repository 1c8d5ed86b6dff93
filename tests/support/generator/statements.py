"""The statements of generated functions. Each kind gives its text, or None where it cannot stand.

A gate goes at the start of a function, before a return or a tail call, or on a branch that leads to
the first call. These statements keep registers and flags in use at such places.
"""

from support.generator.functions import NO_CALLER_SAVED, ORDINARY

DEEPEST = 2
TIED_REGISTERS = 4  # as many as assembly.h has
KINDS = []


def kind(weight, *, thin=False, nests=False):
    """Adds a kind of statement. A thin one needs few registers, and only those for integers."""

    def add(write):
        KINDS.append((write, weight, thin, nests))
        return write

    return add


def statement(body):
    weights = {
        write: weight
        for write, weight, thin, nests in KINDS
        if (thin or not body.function.is_thin) and (body.depth < DEEPEST or not nests)
    }
    body.function.cost += body.repeats
    while True:
        (write,) = body.random.choices(list(weights), weights.values())
        if text := write(body):
            return text


def block(body, most=2):
    with body.changed(depth=body.depth + 1):
        statements = [statement(body) for _ in range(body.random.randint(1, most))]
    return "{\n" + "\n".join(statements) + "\n}"


# Calls and returns


@kind(30, thin=True)
def call(body):
    callee = body.choose_callee()
    return callee and body.call(callee)


@kind(4)
def call_by_pointer(body):
    callee = body.choose_callee()
    return callee and body.call(callee, by=f"UNKNOWN({callee.name})")


@kind(5, thin=True)
def early_return(body):
    return f"if ({body.condition()}) {body.leave(body.everything())}"


@kind(6, thin=True)
def tail_call(body):
    callee = body.choose_callee(lambda callee: callee.result == body.function.result)
    if not callee:
        return None
    # The target of a jump by a pointer is in a register at the gate.
    name = body.random.choice([callee.name, f"UNKNOWN({callee.name})"])
    call = f"{name}({body.arguments(callee)})"
    leaving = f"{call}; return;" if callee.result == "void" else f"return {call};"
    return f"if ({body.condition()}) {{ {leaving} }}"


@kind(2)
def variadic_call(body):
    count = body.random.randint(1, 9)
    pairs = ", ".join(f"{body.variable()}, TO_double({body.variable()})" for _ in range(count))
    return body.absorb(f"sum_pairs({count}, {pairs})")


@kind(2, thin=True)
def cold_call(body):
    return f"if ({body.condition()}) {{ note_rarely({body.expression()}); {arithmetic(body)} }}"


@kind(5)
def call_from_assembly(body):
    return body.absorb(f"CALL_UNSEEN(note_quietly, {body.expression()})")


@kind(1)
def deep_call(body):
    body.function.cost += 256 * body.repeats
    return body.absorb(f"descend({body.variable()} & 255, {body.variable()})")


@kind(0.5)
def long_jump(body):
    if body.function.convention is not ORDINARY:
        return None
    return f"{{ jmp_buf target; if (!setjmp(target)) leap(target, {body.variable()} & 3); }}"


@kind(3, nests=True)
def nested_function(body):
    """It reaches its parent's variables by the static chain. Elsewhere it is a block."""
    callee = body.choose_callee(lambda callee: callee.is_thin)
    if body.is_cxx or not callee:
        return None
    work = f"{{ if ({body.condition()}) {body.call(callee)} {arithmetic(body)} }}"
    nested = f"{{ NOINLINE void nested(void) {work} nested(); }}"
    return f"\n#ifdef HAS_NESTED_FUNCTIONS\n{nested}\n#else\n{work}\n#endif\n"


# Branches


@kind(12, thin=True, nests=True)
def branch(body):
    otherwise = f" else {block(body)}" if body.random.random() < 0.4 else ""
    return f"if ({body.condition()}) {block(body)}{otherwise}"


@kind(4, thin=True, nests=True)
def three_way_branch(body):
    """The second branch reads the flags that the first one did."""
    a, b = f"({body.variable()} & 3)", f"({body.variable()} >> 8 & 3)"
    return f"if ({a} == {b}) {arithmetic(body)} else if ({a} < {b}) {block(body, 1)} " + (
        f"else {block(body, 1)}"
    )


@kind(3, nests=True)
def loop(body):
    with body.changed(repeats=body.repeats * 3):
        return f"for (u64 left = {body.variable()} & 3; left; left--) {block(body)}"


@kind(2, thin=True, nests=True)
def switch(body):
    with body.changed(depth=DEEPEST):
        endings = body.random.choices([" break;", ""], [4, 1], k=6)
        cases = [f"case {n}: {block(body, 1)}{ending}" for n, ending in enumerate(endings)]
    return f"switch ({body.variable()} >> 3 & 7) {{\n" + "\n".join(cases) + "\n}"


@kind(2, thin=True, nests=True)
def jump_in_assembly(body):
    """Clang takes any such jump to lead to any such label, so all must be in one scope."""
    if body.depth:
        return None
    label = body.new_name("odd")
    return f"JUMP_IF_ODD({body.variable()}, {label});\n{block(body)}\n{label}:;"


@kind(3, thin=True, nests=True)
def computed_goto(body):
    if body.depth:
        return None
    table, *labels, end = (body.new_name("place") for _ in range(5))
    lines = [f"static void *const {table}[] = {{&&{', &&'.join([*labels, end])}}};"]
    lines += [f"goto *{table}[{body.variable()} >> 5 & 3];"]
    lines += [f"{label}: {block(body, 1)} goto {end};" for label in labels]
    return "\n".join([*lines, f"{end}:;"])


# Arithmetic


@kind(8, thin=True)
def arithmetic(body):
    return body.absorb(body.expression())


@kind(2)
def wide_arithmetic(body):
    a, b = (f"((u128){body.variable()} << 64 | {body.variable()})" for _ in range(2))
    value = body.random.choice([f"{a} + {b}", f"{a} - {b}", f"{a} * {b}", f"{a} / ({b} | 1)"])
    return f"{{ u128 wide = {value}; {body.absorb(f'OF_u128(wide) + (wide < {a})')} }}"


@kind(4, thin=True, nests=True)
def overflow(body):
    """The flag decides a branch, and is a value after it."""
    operation = body.random.choice(["add", "sub", "mul"])
    test = f"__builtin_{operation}_overflow({body.variable()}, {body.expression()}, &exact)"
    use = body.absorb("exact + carry")
    return f"{{ u64 exact; int carry = {test}; if (carry) {block(body, 1)} {use} }}"


@kind(4)
def floating_point(body):
    if not body.reals:
        return None
    a, b, c = body.random.choices(body.reals, k=3)
    value = f"OF_double({a} < {b} ? {a} * 3 + {c} : {b} * {c}) + {body.variable()}"
    return f"{{ u64 whole = {value}; {a} = TO_double(whole); }}"


@kind(2, thin=True)
def thread_local(body):
    """The call for a TLS descriptor keeps every register."""
    return f"of_thread += {body.variable()}; {body.absorb('of_thread')}"


@kind(1, thin=True)
def atomic(body):
    return body.absorb(f"__atomic_fetch_xor(&counter, {body.variable()}, __ATOMIC_SEQ_CST)")


# The frame


@kind(8, thin=True)
def buffer(body):
    """It earns even a leaf a gate. A large or an aligned one changes the prologue."""
    size = body.random.choices([4, 40, 700, 9000], [12, 2, 1, 1])[0]
    # Clang for AArch64 aligns a frame through x9, even where the convention says to keep that.
    is_aligned = body.random.random() < 0.1 and body.function.result != "void"
    aligned = "__attribute__((aligned(64))) " * is_aligned
    index = f"cells[{body.variable()} % {size}]"
    declaration = f"{aligned}volatile u64 cells[{size}];"
    return f"{{ {declaration} {index} = {body.expression()}; {body.absorb(index)} }}"


@kind(12)
def dynamic_buffer(body):
    if not body.has_dynamic_frame:
        return None
    space = body.random.choice(["cells[count]", "*cells = (u64 *)__builtin_alloca(8 * count)"])
    return (
        f"{{ u64 count = 1 + ({body.variable()} & 7); u64 {space};\n"
        f"for (u64 i = 0; i < count; i++) cells[i] = {body.expression()} + i;\n"
        f"{body.absorb('sum_words(cells, count)')} }}"
    )


# Inline assembly


@kind(8, thin=True, nests=True)
def tied_register(body):
    """The value is in its register from before a branch until a call is near."""
    number = body.random.randrange(TIED_REGISTERS)
    use = body.random.choice([f"twice_{number}(tied)", f"low_{number}(tied, {body.variable()})"])
    return (
        f"{{ u64 tied = in_{number}({body.expression()});\n"
        f"if ({body.condition()}) {{ {body.absorb(use)} {block(body, 1)} }}\n"
        f"else {body.absorb(use)} }}"
    )


@kind(2)
def system_call(body):
    return body.absorb(f"ask_kernel({body.variable()} & 8)")


@kind(2)
def implicit_operands(body):
    a, b = body.variable(), body.variable()
    copy = f"u64 from[2] = {{{a}, {b}}}, to[2] = {{1, 2}}; copy_words(to, from, {a} % 3);"
    return f"{{ {copy} {body.absorb('high_product(to[0], to[1])')} }}"


# C++


@kind(8, nests=True)
def try_block(body):
    if not body.may_catch():
        return None
    with body.changed(is_in_try=True):
        callee = body.choose_callee(lambda callee: callee.may_throw)
        tried = f"{block(body)} {body.call(callee) if callee else throw(body)}"
    return f"try {{ {tried} }} catch (u64 thrown) {{ {body.absorb('thrown')} {block(body, 1)} }}"


@kind(8)
def throw(body):
    if not body.may_throw():
        return None
    body.function.cost += 100 * body.repeats
    return f"if (({body.variable()} >> 4 & 3) == 0) throw {body.everything()};"


@kind(3, nests=True)
def destructor(body):
    return body.is_cxx and f"{{ Guard guard{{{body.expression()}}}; {block(body)} }}"


def statements_of(body):
    function = body.function
    if function.convention is NO_CALLER_SAVED:
        # GCC inlines no helper into it, and lets it use no vector register.
        return [body.random.choice([buffer, call_keeping_registers])(body), arithmetic(body)]
    count = body.random.randint(1, 2) if function.is_thin else body.random.randint(2, 5)
    return [statement(body) for _ in range(count)]


def call_keeping_registers(body):
    return f"note_quietly({body.expression()});"

"""A gate keeps each register that the program may still want, whatever the calling convention."""

import pytest

from support.compilers import SHSTK_CC, same_as_plain, written
from support.tools import ARCH, need, run

X86 = pytest.mark.only("x86_64")
ARM = pytest.mark.only("aarch64")

# Twelve values stay live across CALL, so a compiler keeps them wherever it believes that it can.
NAMES = [f"v{n}" for n in range(12)]
UNDER_PRESSURE = f"""
    int printf(const char *, ...) __asm__("printf");
    volatile long seed = 3;
    int main(void) {{
      long {", ".join(f"{name} = seed * {n + 2}" for n, name in enumerate(NAMES))};
      long result = CALL(seed);
      printf("%ld", {" + ".join(f"({name} ^ result) * {n + 1}" for n, name in enumerate(NAMES))});
    }}
    """
APART = "__attribute__((noinline))"
CALLEES = {
    "an alias": f"""
        {APART} static long real(long x) {{ return x * 7; }}
        static long other(long) __attribute__((alias("real")));
        {APART} static long CALL(long x) {{ return other(x) + 1; }}""",
    "merged functions": f"""
        {APART} long one(long x) {{ return x - 9; }}
        {APART} static long two(long x) {{ return x - 9; }}
        {APART} long CALL(long x) {{ return two(one(x)) * 3; }}""",
    "a section that is entered twice": f"""
        {APART} __attribute__((section("hot"))) long early(long x) {{ return x + 4; }}
        {APART} long between(long x) {{ return x | 64; }}
        {APART} __attribute__((section("hot"))) long late(long x) {{ return x * 11; }}
        {APART} static long CALL(long x) {{ return late(x) + early(x) + between(x); }}""",
    "a leaf with a buffer": f"""
        {APART} static long CALL(long x) {{ volatile char b[8]; b[x] = 1; return b[x]; }}""",
}
LARGE = {"x86_64": "-O2 -mcmodel=large", "aarch64": "-O2 -mcmodel=large -fno-pie -no-pie"}[ARCH]


@pytest.mark.parametrize(
    "flags", ["-O2", "-Os -flto", "-O2 -fPIC -fno-semantic-interposition", LARGE]
)
@pytest.mark.parametrize("callee", CALLEES)
def test_values_that_gcc_keeps_across_a_call(callee, flags, tmp_path):
    files = written(tmp_path, main=CALLEES[callee] + UNDER_PRESSURE)
    assert same_as_plain(tmp_path, "gcc", *flags.split(), *files)


@pytest.mark.essential
def test_a_constructor_that_is_reached_by_an_alias(tmp_path):
    text = f"""
        struct Row {{ long cells[20]; Row(long); }};
        Row::Row(long x) {{ for (long &cell : cells) cell = x = x & 1 ? x * 3 : x / 2 + 1; }}
        {APART} static long CALL(long x) {{ Row row(x); return row.cells[x] + row.cells[x * 2]; }}
        """
    files = written(tmp_path, main_cc=text + UNDER_PRESSURE)
    assert same_as_plain(tmp_path, "g++", "-Os", *files)


@pytest.mark.parametrize(
    ("cc", "convention"),
    [
        pytest.param("gcc", 'no_caller_saved_registers, target("general-regs-only")', marks=X86),
        pytest.param(
            "clang-19", 'no_caller_saved_registers, target("general-regs-only")', marks=X86
        ),
        pytest.param("gcc", "ms_abi", marks=X86),
        pytest.param("clang-19", "regcall", marks=X86),
        ("clang-19", "preserve_most"),
        ("clang-19", "preserve_all"),
    ],
)
def test_a_convention_that_keeps_more(cc, convention, tmp_path):
    """The callee is in another file, so the caller goes by the convention alone."""
    head = f"__attribute__(({convention})) long CALL(long x)"
    callee = f"{head} {{ volatile char b[8]; b[x] = 5; return b[x] + x; }}"
    files = written(tmp_path, callee=callee, main=f"{head};{UNDER_PRESSURE}")
    assert same_as_plain(tmp_path, cc, "-O2", *files)


def test_a_convention_with_an_argument_in_every_register(tmp_path):
    names = [f"a{n}" for n in range({"x86_64": 12, "aarch64": 23}[ARCH])]
    head = f"__attribute__((preserve_none, noinline)) long %s(long {', long '.join(names)})"
    text = f"""
        {head % "sum"} {{ return {" + ".join(f"{a} * {n + 1}" for n, a in enumerate(names))}; }}
        void note(volatile char *b) {{ b[1] = 2; }}
        void (*volatile noter)(volatile char *) = note;
        {head % "relay"} {{
          volatile char b[8];
          b[a0 & 7] = 1;
          {"noter(b);" * (ARCH == "aarch64")}
          __attribute__((musttail)) return sum(b[a0 & 7], {", ".join(names[1:])});
        }}
        #define CALL(x) relay({", ".join(f"x + {n}" for n in range(len(names)))})
        """
    assert same_as_plain(
        tmp_path, "clang-19", "-O2", *written(tmp_path, main=text + UNDER_PRESSURE)
    )


def test_a_global_register_variable(tmp_path):
    name = {"x86_64": "r11", "aarch64": "x15"}[ARCH]
    text = f"""
        register long total __asm__("{name}");
        {APART} long add(long x) {{ volatile char b[8]; b[x] = 4; return total += b[x]; }}
        {APART} long CALL(long x) {{ total = 100; return add(x) + add(x) + total; }}
        """
    files = written(tmp_path, main=text + UNDER_PRESSURE)
    assert same_as_plain(tmp_path, "gcc", "-O2", "-w", f"-ffixed-{name}", *files)


def spills_of_first_gate(tmp_path, body):
    """What the pass does with a function of this body, as if a compiler had written it."""
    lines = ["f:", ".cfi_startproc", *body.split("; "), "call g", "ret", ".cfi_endproc"]
    (tmp_path / "f.s").write_text("\n".join([".type f, @function", *lines, ".size f, .-f\n"]))
    (tmp_path / "cc1").write_text("#!/bin/sh\ncp f.s out.s\n")
    (tmp_path / "cc1").chmod(0o755)
    command = [SHSTK_CC, need("gcc"), "-B.", "-S", "-xc", "/dev/null", "-o", "out.s"]
    run(*command, cwd=tmp_path)
    return (tmp_path / "out.s").read_text().partition("shstk_soft_offset")[0].count("(%rsp)")


OVERWRITE = "movl $1, %r10d; movl $1, %r11d"


@X86
def test_a_register_that_the_function_overwrites_is_not_saved(tmp_path):
    assert spills_of_first_gate(tmp_path, f"addq %rdi, %rsi; {OVERWRITE}") == 0


@X86
@pytest.mark.parametrize(
    "body",
    [
        f"syscall; {OVERWRITE}",
        f"newinstruction %xmm0, %xmm1; {OVERWRITE}",
        f"{{nf}} addq %rdi, %rsi; {OVERWRITE}",
        f"#APP; nop; #NO_APP; {OVERWRITE}",
        f"call h; {OVERWRITE}",
        f"jne .L1; {OVERWRITE}; .L1:",
        "movw $1, %r10w; movb $1, %r11b",
        "cmove %eax, %r10d; cmove %eax, %r11d",
        "data16; movl $1, %r10d; movl $1, %r11d",
    ],
)
def test_doubt_costs_a_save(body, tmp_path):
    assert spills_of_first_gate(tmp_path, body) == 2


@ARM
def test_the_slow_path_comes_back_in_streaming_mode_with_its_vectors(tmp_path):
    """The recursion outgrows the software stack, which takes system calls."""
    text = f"""
        #include <stdio.h>
        static long mode(void) __arm_streaming_compatible {{
          long svcr;
          __asm__ volatile("mrs %0, svcr" : "=r"(svcr));
          return svcr & 1;
        }}
        {APART} double dive(int n, double x) __arm_streaming {{
          volatile double inner = n ? dive(n - 1, x + 0.5) : x;
          return inner + mode();
        }}
        {APART} __arm_locally_streaming double start(void) {{ return dive(3000, 1); }}
        int main(void) {{ printf("%.1f\\n", start()); }}
        """
    flags = ["-O2", "-march=armv9-a+sme"]
    output = same_as_plain(
        tmp_path, "clang-19", *flags, *written(tmp_path, main=text), covered=False
    )
    assert output == "4502.0\n"
    assert "shstk" in run(need("objdump"), "--disassemble=dive", tmp_path / "ours").stdout

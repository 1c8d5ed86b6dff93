"""The code that shstk-cc adds: where it is, what it keeps, and what it stops."""

import re
import signal

import pytest

from support.cases import BRANCH_PROTECTION
from support.compilers import COMPILERS, SHSTK_CC, compiler
from support.runtime import compile_soft
from support.tools import ARCH, PROGRAMS, compile_program, need, run

SHAPES = PROGRAMS / "cc" / "shapes.c"
FLAGS = [
    "-O0",
    "-O2",
    {"x86_64": "-O2 -mcmodel=large", "aarch64": "-O2 -mcmodel=large -fno-pie -no-pie"}[ARCH],
    "-Os -fPIC -fno-plt",
    pytest.param("-O3 -fno-pie -no-pie -fpatchable-function-entry=5,2", marks=pytest.mark.slow),
    f"-O2 -fno-omit-frame-pointer {BRANCH_PROTECTION} -fstack-protector-all "
    "-fstack-clash-protection",
]
if ARCH == "aarch64":
    FLAGS += ["-O2 -fomit-frame-pointer -march=armv8.3-a -mbranch-protection=pac-ret+leaf"]
QUICK = ["gcc-12", "clang-14"]
EVERY_COMPILER = [
    name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in COMPILERS
]


@pytest.mark.parametrize("flags", FLAGS)
@pytest.mark.parametrize("name", EVERY_COMPILER)
def test_results_and_captures_are_true_at_every_instruction(name, flags, tmp_path):
    if name == "clang-14" and "+leaf" in flags:
        pytest.skip("Clang 14's epilogues have no CFI, so libgcc, the judge, crashes")
    cc, flags = compiler(name).c, [*flags.split(), "-Wl,-z,now"]
    run(cc, "-D_GNU_SOURCE", "-DPLAIN", SHAPES, *flags, "-o", tmp_path / "plain")
    program = compile_soft(SHAPES, tmp_path / "shapes", *flags, compiler=cc)
    result, steps = run(program).stdout.split()
    assert result == run(tmp_path / "plain", "quietly").stdout.strip()
    assert int(steps) > 10000


def functions_of(path):
    listing = run(need("objdump"), "-dr", "--no-show-raw-insn", path).stdout
    return dict(re.findall(r"^\w+ <(\w+)>:\n(.*?)(?:\n\n|\Z)", listing, re.M | re.S))


def build_text(tmp_path, text, *flags, cc="gcc"):
    (tmp_path / "text.c").write_text(text)
    return compile_soft(tmp_path / "text.c", tmp_path / "text", *flags, compiler=cc)


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_only_what_cannot_matter_is_left_out(cc, tmp_path):
    text = """
        #include <shstk.h>
        int other(int);
        int leaf(int *p, int n) { while (n--) *p++ = n; return 1; }
        int only_a_tail_call(int n) { return other(n + 1); }
        int leaf_with_array(int n) { volatile int a[8]; a[n] = 1; return a[2]; }
        int returns_early(int n) { return __builtin_expect(n, 1) ? 5 : other(n) * other(2); }
        SHSTK_UNINSTRUMENTED int exempt(int n) { return other(n) + 1; }
        """
    found = functions_of(build_text(tmp_path, text, "-O2", "-c", cc=cc))
    with_entry = {name for name, code in found.items() if "shstk_hook_enter" in code}
    # On AArch64 a leaf's return address stays in a register, where no overflow reaches.
    assert with_entry == {"returns_early", *["leaf_with_array"] * (ARCH == "x86_64")}
    assert "shstk" not in found["returns_early"].partition("\tret")[0]


@pytest.mark.only("x86_64", "GCC for Arm says so itself")
def test_the_check_at_a_return_has_no_rule_that_leads_below_the_stack_pointer(tmp_path):
    """perf copies nothing from there, and its unwinder then stops at the caller."""
    text = "int other(int); int own(int n) { return other(n) + n; }"
    code = build_text(tmp_path, text, "-O2", "-fno-omit-frame-pointer", "-c")
    check = int(
        re.search(
            r"\t(?:leave|pop +%rbp).*\n(?:.*\n)*? +(\w+):\tmov +%fs", functions_of(code)["own"]
        )[1],
        16,
    )
    table = run(need("readelf"), "-wF", code).stdout
    rows = re.findall(r"^(\w{16}) r[sb]p\+\d+ +(.*?) *$", table, re.M)
    rules = [rules for start, rules in rows if int(start, 16) <= check][-1]
    assert rules.split() == ["u", "u", "c-8"]


BY_INDEX = "volatile long a[2]; for (long i = 0; i < n; i++) a[i] = -2;"
SMASHES = {
    "by an index in a leaf": BY_INDEX,
    "before a tail call": f"{{ {BY_INDEX} }} fill(spare, 1);",
    "by a callee": "long a[2]; fill(a, n);",
    "on one path": "if (n > 2) { long a[2]; fill(a, n); }",
    "through a pointer, after paths have joined": """
        long a[2], *volatile p = spare; if (n > 2) { p = a; fill(a, 1); }
        for (volatile long *q = p, *end = q + n; q < end; q++) *q = -2;""",
    "by a constant offset": "((void *volatile *)__builtin_frame_address(0))[1] = (void *)-2;",
}


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("how", SMASHES)
def test_a_smash_is_stopped(how, cc, tmp_path):
    text = f"""
        #include "runtime/machine.h"
        long spare[64];
        static void fill_now(long *p, long n) {{ while (n--) *p++ = -2; }}
        void (*volatile fill)(long *, long) = fill_now;
        __attribute__((noinline)) void victim(long n) {{ USE_RETURN_SLOT; {SMASHES[how]} }}
        int main(int argc, char **argv) {{ victim(16 * argc); return 1; }}
        """
    flags = ["-O2", "-fno-stack-protector", "-w"]
    flags += ["-fno-aggressive-loop-optimizations"] * (cc == "gcc")
    program = build_text(tmp_path, text, *flags, cc=cc)
    message = run(need("prlimit"), "--core=0", program, status=-signal.SIGABRT).stderr
    assert "its return address was overwritten with 0xfffffffffffffffe" in message


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_the_linker_can_rewrite_thread_local_access(cc, linker, tmp_path):
    text = """
        __thread int shared = 2; static __thread int first = 3, second = 4;
        __attribute__((noinline)) int get(int n) { return n ? shared++ + first++ * second++ : 0; }
        int main(int argc, char **argv) { return get(argc) + get(argc); }
        """
    run(build_text(tmp_path, text, "-O2", "-fPIC", f"-fuse-ld={linker}", cc=cc), status=37)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_a_resolver_in_a_library(linker, tmp_path):
    text = """
        #ifdef __x86_64__
        __attribute__((target_clones("avx2", "default"))) int twice(int n) { return 2 * n; }
        #else
        static int add(int n) { return n + n; }
        static void *choose(void) { __asm__ volatile("" ::: "x30"); return add; }
        __attribute__((ifunc("choose"))) int twice(int n);
        #endif
        int (*pointer)(int) = twice;
        int four_times(int n) { return twice(n) + pointer(n); }
        """
    library = build_text(tmp_path, text, "-O2", "-shared", "-fPIC", f"-fuse-ld={linker}")
    (tmp_path / "main.c").write_text("int four_times(int); int main() { return four_times(3); }")
    program = compile_program(tmp_path / "main.c", tmp_path / "main", library)
    run(program, status=12, env={"LD_BIND_NOW": "1"})


def test_odd_bytes_in_clangs_comments(tmp_path):
    text = "int g(double); int f(double x) { double d = 0; g(d); d = x; return g(d) + 1; }"
    found = functions_of(build_text(tmp_path, text, "-O2", "-c", cc="clang"))
    assert "shstk_hook_enter" in found["f"]


def test_asm_that_only_clangs_assembler_takes(tmp_path):
    text = """int puts(const char *);
        int main(void) { __asm__(".addrsig"); return puts("text") < 0; }"""
    program = build_text(tmp_path, text, "-O2", cc="clang")
    assert run(program).stdout == "text\n"
    assert "shstk_hook_enter" in functions_of(program)["main"]


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("way", ["-c", "-r", "-r -pipe"])
def test_assembly_that_is_given_stays_as_it_is_even_from_a_compiler(cc, way, tmp_path):
    for name in ("compiled", "plain", "preprocessed"):
        (tmp_path / f"{name}.c").write_text(f"int g(void); int {name}(void) {{ return g() + 1; }}")
    run(cc, "-O2", "-S", "plain.c", cwd=tmp_path)
    run(cc, "-O2", "-S", "preprocessed.c", "-o", "preprocessed.S", cwd=tmp_path)
    files = ["compiled.c", "plain.s", "preprocessed.S"]
    run(SHSTK_CC, cc, "-O2", "-nostdlib", *way.split(), *files, cwd=tmp_path)
    objects = [*tmp_path.glob("*.o"), *tmp_path.glob("a.out")]
    found = {name: code for path in objects for name, code in functions_of(path).items()}
    gated = {name: "shstk" in code for name, code in found.items()}
    assert gated == {"compiled": True, "plain": False, "preprocessed": False}


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_assembly_on_standard_output_has_its_gates(cc):
    text = "int g(void); int f(void) { return g() + 1; }"
    assert "shstk_hook_enter" in run(SHSTK_CC, cc, "-S", "-xc", "-", "-o-", input=text).stdout

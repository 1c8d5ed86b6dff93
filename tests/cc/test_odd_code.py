"""Code that hardening, sanitizers and other options make: it is read rightly, or left and named."""

import re
import signal

import pytest

from support.compilers import INCLUDE_ENTRIES, SHSTK_CC, left_out, same_as_plain, written
from support.runtime import compile_soft
from support.tools import ARCH, compile_program, need, run

X86 = pytest.mark.only("x86_64")

CALLS = """
    #include <stdio.h>
    #define APART __attribute__((noinline))
    APART long leaf(long n) { volatile char b[16]; b[n & 15] = n; return b[n & 15]; }
    APART long climb(long n) { return n ? climb(n - 1) * 5 % 997 + leaf(n) : 2; }
    long (*volatile pointer)(long) = climb;
    APART long pick(int how, long n) {
      switch (how) {
      case 0: return pointer(n);
      case 1: return pointer(n) + 1;
      case 2: return n;
      case 3: return leaf(n) * 3;
      case 4: return climb(n / 2) - 4;
      case 5: return 77;
      }
      return 0;
    }
    int main(void) { for (int how = 0; how < 7; how++) printf("%ld\\n", pick(how, 400 + how)); }
    """


@pytest.mark.parametrize(
    ("cc", "flags"),
    [
        pytest.param("clang-19", "-mlvi-hardening", marks=X86),
        pytest.param("clang-19", "-mseses", marks=X86),
        pytest.param("clang-14", "-mretpoline", marks=X86),
        pytest.param("gcc", "-mindirect-branch=thunk -mfunction-return=thunk", marks=X86),
        pytest.param("clang++-14", "-xc++ -fsanitize=function", marks=X86),
        pytest.param("clang-19", "-fsanitize=kcfi", marks=pytest.mark.essential),
        ("clang-19", "-fsanitize=function -fsanitize-trap=all"),
        pytest.param("gcc", "-mharden-sls=all -g", marks=pytest.mark.essential),
        ("clang-19", "-mharden-sls=all"),
        pytest.param("clang-19", "-mspeculative-load-hardening", marks=X86),
        ("gcc", "-fno-ident -fno-asynchronous-unwind-tables -fno-dwarf2-cfi-asm"),
    ],
)
def test_every_function_is_covered_and_does_the_same(cc, flags, tmp_path):
    files = written(tmp_path, main=CALLS)
    assert same_as_plain(tmp_path, cc, "-O2", *flags.split(), *files)
    assert "shstk_hook_enter" in run("objdump", "--disassemble", tmp_path / "ours").stdout


@X86
def test_a_smash_is_stopped_before_a_return_by_a_jump(tmp_path):
    text = """int main(int n, char **v) {
        volatile long a[2];
        for (long i = 0; i < 16 * n; i++) a[i] = -2;
    }"""
    flags = ["-O2", "-mlvi-cfi", "-fno-stack-protector"]
    program = compile_soft(*written(tmp_path, a=text), tmp_path / "a", *flags, compiler="clang-19")
    assert "stack smashed" in run("prlimit", "--core=0", program, status=-signal.SIGABRT).stderr


@X86
def test_a_function_that_is_only_named_like_one_that_never_returns(tmp_path):
    text = (
        INCLUDE_ENTRIES
        + """
        int printf(const char *, ...);
        volatile int count;
        __attribute__((noinline)) static void abort(void) { count++; }
        __attribute__((noinline)) int maybe(int n) { if (n) abort(); return count; }
        int main(void) {
          int sum = maybe(1) + maybe(0) + maybe(1);
          printf("%d %zu\\n", sum, count_entries());
        }
        """
    )
    program = compile_soft(*written(tmp_path, a=text), tmp_path / "a", "-O0", "-fno-builtin")
    assert run(program).stdout == "4 1\n"


@pytest.mark.essential
def test_a_resolver_that_runs_before_its_library_is_relocated(tmp_path):
    user, own, main = written(
        tmp_path,
        user="int chosen(int); int use(int n) { return chosen(n) + 1; }",
        own="""
            static int triple(int n) { return 3 * n; }
            __attribute__((noipa)) static void *look(void) { return triple; }
            static void *choose(void) { void *volatile found = look(); return found; }
            int chosen(int) __attribute__((ifunc("choose")));""",
        main="int use(int), chosen(int); int main(void) { return use(2) + chosen(1); }",
    )
    shared = ["-O2", "-shared", "-fPIC"]
    first = compile_program(user, tmp_path / "user.so", *shared, "-Wl,-z,now")
    second = compile_soft(own, tmp_path / "own.so", *shared)
    run(compile_program(main, tmp_path / "main", second, first), status=10)


@X86
def test_a_function_that_cannot_be_followed_is_left_and_named(tmp_path):
    """XRay patches the bytes at a function's start and at its returns."""
    traced = (
        "__attribute__((xray_always_instrument, noinline)) long traced(void) { return climb(3); }"
    )
    files = written(tmp_path, main=CALLS + traced)
    assert same_as_plain(tmp_path, "clang-14", "-O2", "-fxray-instrument", *files, covered=False)
    assert left_out(tmp_path / "ours")["data or an unknown directive among the instructions"] > 0


@X86
@pytest.mark.parametrize(
    ("flag", "start", "reason"),
    [
        ("-mfunction-return=thunk-inline", "", "jumps or returns that cannot be followed"),
        ("-O2", '__asm__(".code64");', "the file changes the assembler's syntax or mode"),
    ],
)
def test_the_build_says_so_where_a_whole_file_is_lost(flag, start, reason, tmp_path):
    written(tmp_path, lost=start + "int g(void); int f(void) { return g() + 1; }")
    message = run(SHSTK_CC, "gcc", flag, "-c", "lost.c", cwd=tmp_path).stderr
    assert message == f'shstk-cc: "lost.c" gets no shadow stack: in f, {reason}\n'


@pytest.mark.native
def test_the_work_is_linear_in_a_chain_of_backward_jumps(tmp_path):
    """It is counted in instructions, which other work on the machine does not change."""

    def instructions(labels):
        chain = "".join(f"L{n + 1}: if (v) return n; v = {n}; goto L{n};" for n in range(labels))
        text = "int g(int *); volatile int v;"
        text += f"int f(int n) {{ goto L{labels}; L0: return g(&n); {chain} }}"
        counter = [need("valgrind"), "--tool=callgrind", "--callgrind-out-file=/dev/null"]
        command = [*counter, SHSTK_CC, "gcc", "-S", *written(tmp_path, f=text)]
        return int(re.search(r"Collected : (\d+)", run(*command, cwd=tmp_path).stderr)[1])

    assert instructions(2000) < 5 * instructions(500)


def test_a_function_may_enable_extensions_of_its_own(tmp_path):
    feature, builtin = {
        "x86_64": ("sse4.2", "__builtin_ia32_crc32qi"),
        "aarch64": ("crc", "__builtin_arm_crc32cb"),
    }[ARCH]
    text = f"""
        int printf(const char *, ...);
        __attribute__((target("{feature}"))) int main(int n, char **v) {{
          printf("%u\\n", {builtin}(n, 7));
        }}"""
    for cc in ("clang-14", "clang-19"):
        assert same_as_plain(tmp_path, cc, "-O2", *written(tmp_path, main=text))


STATEFUL_ASM = {
    "x86_64": [
        ".intel_syntax noprefix; mov %V0, NUMBER",
        ".macro set; movq $NUMBER, %0; .endm; set; .purgem set",
    ],
    "aarch64": [".arch armv8-a+crc; mov %0, NUMBER", "alias .req %0; mov alias, NUMBER"],
}[ARCH]


@pytest.mark.parametrize("cc", ["clang-14", "clang-19"])
@pytest.mark.parametrize("statement", STATEFUL_ASM)
def test_what_an_asm_statement_tells_clangs_assembler_ends_with_it(cc, statement, tmp_path):
    text = f"""
        int printf(const char *, ...);
        long count;
        int main(void) {{
          long one, two;
          __asm__ volatile("{statement.replace("NUMBER", "1")}" : "=r"(one));
          __asm__ volatile("{statement.replace("NUMBER", "2")}" : "=r"(two));
          printf("%ld %ld", one, __atomic_add_fetch(&count, two, __ATOMIC_SEQ_CST));
        }}"""
    flags = ["-O2", *["-march=armv8.1-a"] * (ARCH == "aarch64")]
    files = written(tmp_path, main=text, other="int other(void) { return 1; }")
    assert same_as_plain(tmp_path, cc, *flags, *files) == "1 2"


def test_functions_that_are_named_like_registers(tmp_path):
    text = """
        int printf(const char *, ...);
        __attribute__((noinline)) int s1(int n) { return printf("%d", n); }
        __attribute__((noinline)) int lr(int n) { return s1(n + 1); }
        int main(int n, char **v) { return lr(n) + s1(n) - 2; }"""
    assert same_as_plain(tmp_path, "clang-19", "-O2", *written(tmp_path, main=text)) == "21"


def test_what_clang_cannot_assemble_from_text_is_built_plain_and_it_says_so(tmp_path):
    text = 'int f(int n) __asm__("1f"); int f(int n) { return n + 6; } int main() { return f(1); }'
    written(tmp_path, odd=text)
    message = run(SHSTK_CC, need("clang"), "odd.c", cwd=tmp_path).stderr
    assert message.startswith("shstk-cc: odd.c gets no shadow stack, for Clang cannot assemble it")
    run(tmp_path / "a.out", status=7)


def test_a_mistake_in_an_asm_statement_is_told_with_its_line(tmp_path):
    written(tmp_path, bad='void f(void) {\n  __asm__("no such thing");\n}')
    assert "bad.c:2:" in run(SHSTK_CC, need("clang"), "-c", "bad.c", cwd=tmp_path, status=1).stderr


@X86
@pytest.mark.parametrize("size", [2, 12])
def test_room_for_a_patch_stays_at_the_start(size, tmp_path):
    def first_bytes(build):
        files = written(tmp_path, a="int g(void); int f(void) { return g() + 1; }")
        flags = ["-O2", "-c", f"-fpatchable-function-entry={size}"]
        code = build(*files, tmp_path / "a.o", *flags, compiler="clang")
        run(need("objcopy"), "-Obinary", "-j.text", code, tmp_path / "text")
        return (tmp_path / "text").read_bytes()[:size]

    assert first_bytes(compile_soft) == first_bytes(compile_program)

"""The runtime stands beside a program's own names, wrappers, sanitizers and libraries."""

import pytest

from support.compilers import (
    INCLUDE_ENTRIES,
    SHSTK_CC,
    build_environment,
    instrumentation,
    same_as_plain,
    written,
)
from support.runtime import compile_soft
from support.tools import ARCH, compile_program, need, run

LINKS = [
    ("gcc", "-pie"),
    pytest.param("gcc", "-static", marks=pytest.mark.essential),
    ("gcc", "-static -flto"),
    ("gcc", "-static -fuse-ld=gold"),
    ("gcc", "-static -fuse-ld=mold"),
    ("clang", "-static-pie -fuse-ld=lld"),
]
DECLARATIONS = "int printf(const char *, ...), clone(int), getcontext(int); extern int popen;"


@pytest.mark.parametrize(("cc", "flags"), LINKS)
def test_functions_and_variables_named_like_libcs(cc, flags, tmp_path):
    files = written(
        tmp_path,
        own="int clone(int n) { return n + 1; } int getcontext(int n) { return -n; } int popen=9;",
        main=DECLARATIONS + 'int main() { printf("%d %d %d", clone(1), getcontext(3), popen); }',
    )
    assert same_as_plain(tmp_path, cc, "-O2", "-std=c11", *flags.split(), *files) == "2 -3 9"


WRAPPERS = """
    #include <setjmp.h>
    #include <stdio.h>
    _Noreturn void __real_longjmp(jmp_buf, int);
    _Noreturn void __wrap_longjmp(jmp_buf to, int n) { printf("jump "); __real_longjmp(to, n); }
    int __wrap_system(const char *command) { return printf("mock "); }
    """
JUMPS = """
    #include <setjmp.h>
    #include <stdio.h>
    #include <stdlib.h>
    jmp_buf back;
    __attribute__((noinline)) void leave(void) { longjmp(back, 1); }
    int main(int n, char **v) { if (!setjmp(back)) leave(); printf("%d", !!system(v[n])); }
    """


@pytest.mark.kernel
@pytest.mark.parametrize(("cc", "flags"), LINKS)
def test_the_programs_own_wrap_works_and_one_that_it_did_not_ask_for_sleeps(cc, flags, tmp_path):
    files = written(tmp_path, wrappers=WRAPPERS, main=JUMPS)
    flags = ["-O2", "-U_FORTIFY_SOURCE", "-Wl,--wrap=longjmp", *flags.split()]
    assert same_as_plain(tmp_path, cc, *flags, *files) == "jump 1"


def test_a_librarys_own_wrap_is_not_captured_by_the_runtime(tmp_path):
    inner, outer, main = written(
        tmp_path,
        inner="int clone(void); int __wrap_clone(void) { return 7; } int in() { return clone(); }",
        outer="int in(void); int out(void) { return in() + 1; }",
        main="int out(void); int main(void) { return out() + 1; }",
    )
    shared = ["-shared", "-fPIC"]
    library = compile_program(inner, tmp_path / "inner.so", *shared, "-Wl,--wrap=clone")
    library = compile_program(outer, tmp_path / "outer.so", *shared, library)
    run(compile_soft(main, tmp_path / "main", library), status=9)


@pytest.mark.parametrize("libraries", ["", "-nodefaultlibs -lc -lgcc"])
def test_a_librarys_jumps_reach_the_runtime_in_a_plain_program(libraries, tmp_path):
    """The big frame of the uninstrumented function would hide the entries of a jump not seen."""
    plugin, main = written(
        tmp_path,
        plugin=INCLUDE_ENTRIES
        + """
            #include <setjmp.h>
            static jmp_buf back;
            static void dive(int n) { if (n) dive(n - 1); longjmp(back, 1); }
            int dead_entries(void) {
              int before = count_entries();
              if (!setjmp(back)) dive(9);
              return count_entries() - before;
            }""",
        main="int dead_entries(void); int main(void) { return dead_entries(); }",
    )
    library = compile_soft(plugin, tmp_path / "plugin.so", "-shared", "-fPIC", *libraries.split())
    run(compile_program(main, tmp_path / "main", library))


SANITIZED = {
    # The child's frames stay poisoned unless the sanitizer sees vfork.
    "address": """
        #include <string.h>
        #include <sys/wait.h>
        #include <unistd.h>
        __attribute__((noinline)) void start(void) {
          char name[99] = "true";
          execlp(name, name, NULL);
        }
        __attribute__((noinline, no_sanitize("address"))) void reuse(void) {
          char room[4096];
          void *(*volatile clear)(void *, int, size_t) = memset;
          clear(room, 0, sizeof room);
        }
        int main(void) {
          if (vfork() == 0) start();
          wait(NULL);
          reuse();
          return write(1, "ok", 2) < 0;
        }
        """,
    # The sanitizer's own stack of calls overflows unless it sees longjmp.
    "thread": """
        #include <setjmp.h>
        #include <stdio.h>
        jmp_buf back;
        volatile int sink;
        __attribute__((noinline)) void dive(int n) { n ? dive(n - 1) : longjmp(back, 1); sink++; }
        int main(void) {
          static int i;
          for (; i < 50000; i++) if (!setjmp(back)) dive(50);
          printf("ok");
        }""",
}


@pytest.mark.native
@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("sanitizer", SANITIZED)
def test_a_sanitizer_keeps_its_interceptors(cc, sanitizer, tmp_path):
    text = SANITIZED[sanitizer]
    flags = ["-O1", f"-fsanitize={sanitizer}"]
    assert same_as_plain(tmp_path, cc, *flags, *written(tmp_path, a=text), covered=False) == "ok"


EXIT = {
    "x86_64": '__asm__ volatile("syscall" : : "a"(60), "D"(status))',
    "aarch64": '__asm__ volatile("mov x0, %0; mov x8, 93; svc 0" : : "r"(status))',
}[ARCH]


@pytest.mark.essential
@pytest.mark.parametrize("kind", ["-pie", "-static"])
def test_a_program_without_libc_runs_with_no_shadow_stack_and_the_link_says_so(kind, tmp_path):
    text = f"""
        __attribute__((noipa)) long half(long n) {{
          volatile char b[8];
          b[n & 7] = n / 2;
          return b[n & 7];
        }}
        __attribute__((noipa)) long twice(long n) {{ return half(n) + half(n); }}
        void _start(void) {{ long status = twice(42); {EXIT}; }}
        """
    written(tmp_path, bare=text)
    assert run(SHSTK_CC, "gcc", "-O2", "-c", "bare.c", cwd=tmp_path).stderr == ""
    link = run(SHSTK_CC, "gcc", "-nostdlib", kind, "bare.o", "-o", "bare", cwd=tmp_path)
    assert (
        link.stderr
        == "shstk-cc: bare gets no shadow stack, for it is linked without the C library\n"
    )
    run(tmp_path / "bare", status=42)
    assert instrumentation(tmp_path / "bare", status=1) == set()


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_a_static_program_that_names_its_own_libraries(cc, tmp_path):
    text = INCLUDE_ENTRIES + "\nint main(void) { return 1 + count_entries(); }"
    libraries = [
        "-nodefaultlibs",
        "-Wl,--start-group",
        "-lc",
        "-lgcc",
        "-lgcc_eh",
        "-Wl,--end-group",
    ]
    run(SHSTK_CC, need(cc), "-static", *written(tmp_path, a=text), *libraries, cwd=tmp_path)
    run(tmp_path / "a.out", status=2)


def test_the_environments_run_path_and_an_unusable_temporary_folder(tmp_path):
    library, main = written(
        tmp_path, f="int f(void) { return 5; }", a="int f(); int main() { return f(); }"
    )
    compile_program(library, tmp_path / "libf.so", "-shared", "-fPIC")
    environment = build_environment(LD_RUN_PATH=str(tmp_path), TMPDIR=str(tmp_path / "absent"))
    run(SHSTK_CC, "gcc", main, "-L.", "-lf", cwd=tmp_path, env=environment)
    run(tmp_path / "a.out", status=5)

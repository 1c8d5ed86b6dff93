"""What a plain build has, one through shstk-cc has too: from assemblers, linkers and tools."""

import re

import pytest

from support.compilers import (
    SHSTK_CC,
    build_environment,
    instrumentation,
    same_as_plain,
    written,
)
from support.runtime import compile_soft
from support.tools import need, run

CLANGS = ["clang-14", "clang-19"]


@pytest.mark.parametrize("cc", CLANGS)
def test_retained_sections_and_dependent_libraries(cc, tmp_path):
    text = """
        #pragma comment(lib, "m")
        #include <math.h>
        #include <stdio.h>
        __attribute__((used, retain, section("kept"))) static const int entry = 5;
        extern const int __start_kept[] __attribute__((weak));
        int main(int n, char **v) {
          printf("%d %.0f", __start_kept ? *__start_kept : 0, cbrt(8 * n));
        }
        """
    flags = ["-O2", "-fuse-ld=lld", "-fdata-sections", "-Wl,--gc-sections"]
    assert same_as_plain(tmp_path, cc, *flags, *written(tmp_path, a=text)) == "5 2"


def sections_of(path):
    listing = run(need("readelf"), "-SW", path).stdout
    found = re.findall(r"\] (\S+) +(\S+) +(?:[\da-f]+ +){4}([A-Za-z]*)", listing)
    return {section for section in found if "shstk" not in section[0]}


@pytest.mark.parametrize("cc", CLANGS)
@pytest.mark.parametrize(
    "flags", ["-std=c++20", "-O2 -g -gz -fstack-size-section", "-O1 -gdwarf-4 -ffunction-sections"]
)
def test_clangs_object_has_the_same_sections_and_the_build_is_silent(cc, flags, tmp_path):
    (source,) = written(tmp_path, a_cc="#include <csetjmp>\nint g(); int f() { return g() + 1; }")
    command = [need(cc), "-Werror", "-Wa,--fatal-warnings", *flags.split(), "-c", source, "-o"]
    run(*command, tmp_path / "plain.o")
    assert run(SHSTK_CC, *command, tmp_path / "ours.o").stderr == ""
    assert sections_of(tmp_path / "ours.o") == sections_of(tmp_path / "plain.o")


@pytest.mark.parametrize("flag", ["-gsplit-dwarf", "-gsplit-dwarf=split", "-gsplit-dwarf=single"])
def test_split_debug_information_goes_where_clang_would_put_it(flag, tmp_path):
    def files_made(name, *launcher):
        (tmp_path / name).mkdir()
        run(*launcher, need("clang"), "-g", flag, "-c", source, cwd=tmp_path / name)
        made = (tmp_path / name).iterdir()
        return {path.name: b".debug_info.dwo" in path.read_bytes() for path in made}

    (source,) = written(tmp_path, a="int g(void); int f(void) { return g() + 1; }")
    assert files_made("ours", SHSTK_CC) == files_made("plain")


@pytest.mark.parametrize(
    "flags",
    [
        "-fembed-bitcode",
        "-ftime-trace",
        "-save-temps -g -gsplit-dwarf",
        "-DWARN -w",
        "-Xclang -emit-llvm-bc",
    ],
)
def test_clang_leaves_the_same_files_and_says_no_more(flags, tmp_path):
    def outcome(name, *launcher):
        (tmp_path / name).mkdir()
        command = [*launcher, need("clang-19"), *flags.split(), "-c", "--", "../a.c"]
        said = run(*command, cwd=tmp_path / name).stderr
        return set(said.splitlines()), {path.name for path in (tmp_path / name).iterdir()}

    text = """#include <stdio.h>
        int main(void) {
        #ifdef WARN
          __asm__(".warning \\"mind\\"");
        #endif
          return puts("") < 0;
        }"""
    written(tmp_path, a=text)
    (our_words, our_files), (plain_words, plain_files) = outcome("ours", SHSTK_CC), outcome("plain")
    assert our_words <= plain_words and our_files == plain_files


def test_a_precompiled_module_under_werror(tmp_path):
    (tmp_path / "m.cppm").write_text("export module m; int g(); export int f() { return g() + 1; }")
    command = [SHSTK_CC, need("clang++-19"), "-std=c++20", "-Werror"]
    assert run(*command, "--precompile", "m.cppm", "-o", "m.pcm", cwd=tmp_path).stderr == ""
    assert run(*command, "-c", "m.pcm", cwd=tmp_path).stderr == ""
    assert "shstk_hook_enter" in run(need("nm"), tmp_path / "m.o").stdout


def test_clang_still_warns_of_the_programs_own_unused_argument(tmp_path):
    command = [need("clang"), "-c", "-lm", *written(tmp_path, a="int x;")]
    assert run(SHSTK_CC, *command, cwd=tmp_path).stderr == run(*command, cwd=tmp_path).stderr != ""


def test_sframe_describes_a_function_with_an_early_return(tmp_path):
    text = """
        int g(int); _Noreturn void die(int);
        int f(int n) { int got = g(n); if (got < 0) die(n); return got * n; }"""
    flags = ["-O2", "-fno-reorder-blocks-and-partition", "-Wa,--gsframe", "-c"]
    code = compile_soft(*written(tmp_path, a=text), tmp_path / "a.o", *flags)
    assert "Num FDEs: 1\n" in run(need("readelf"), "--sframe", code).stdout


@pytest.mark.native
def test_lldb_finds_the_callers_of_a_failed_assertion(tmp_path, dump):
    text = """
        #include <assert.h>
        #include <stdio.h>
        __attribute__((noipa)) int inner(int n) {
          char text[40];
          sprintf(text, "%d", n);
          assert(puts(text) < 0);
          return n;
        }
        __attribute__((noipa)) int outer(int n) { return inner(n) + 1; }
        int main(int n, char **v) { return outer(n) + 1; }
        """
    program = compile_soft(*written(tmp_path, a=text), tmp_path / "a", "-O2")
    frames = run(need("lldb-14"), "-b", "-x", "-c", dump(program), program, "-o", "bt").stdout
    assert re.findall(r"frame #\d+: \S+ a`(\w+)", frames)[:3] == ["inner", "outer", "main"]


@pytest.mark.native
@pytest.mark.parametrize("cc", ["afl-clang-fast", "afl-gcc", "afl-clang-lto"])
def test_afl_keeps_its_coverage_and_has_a_shadow_stack_or_is_told_why_not(cc, tmp_path):
    text = 'int puts(const char *); int main(int n, char **v) { return n > 1 && puts("x") > 0; }'
    command = [need(cc), *written(tmp_path, a=text), "-o"]
    options = {"cwd": tmp_path, "env": build_environment(AFL_QUIET="1")}
    run(*command, "plain", **options)
    message = run(SHSTK_CC, *command, "ours", **options).stderr
    for name in ("plain", "ours"):
        run(need("afl-showmap"), "-q", "-o", f"{name}.map", "--", f"./{name}", **options)
    plain, ours = ((tmp_path / f"{name}.map").read_text().split() for name in ("plain", "ours"))
    assert len(ours) == len(plain) > 0
    if cc == "afl-clang-fast":
        assert (message, instrumentation(tmp_path / "ours")) == ("", {"ours"})
    else:
        assert re.search(r"^shstk-cc: .* gets no shadow stack.* insists on /", message, re.M)


def announcing(name):
    return f"""
        int printf(const char *, ...);
        __attribute__((constructor)) static void announce(void) {{ printf("{name} "); }}
        """


@pytest.mark.parametrize(
    ("cc", "flags"),
    [
        ("clang-14", "-flto -fuse-ld=bfd"),
        ("clang-14", "-flto=thin -fuse-ld=gold -g"),
        pytest.param("clang-14", "-flto -fuse-ld=lld -g", marks=pytest.mark.essential),
        ("clang-19", "-flto=thin -fuse-ld=bfd -static"),
        ("clang-19", "-flto -fuse-ld=mold"),
        pytest.param(
            "clang-19",
            "-flto=thin -fuse-ld=lld -g -Wl,--thinlto-cache-dir=cache",
            marks=pytest.mark.native,  # The cross tools have lld 14 alone.
        ),
    ],
)
def test_clangs_lto_takes_in_the_same_objects_in_the_same_order(cc, flags, tmp_path):
    """The optimizer removes the one reference that draws `anchored` from its archive."""
    files = written(
        tmp_path,
        main=announcing("main")
        + """extern int anchor; int *unused = &anchor; int inside(int);
        int main(int n, char **v) { printf("%d", inside(n)); }""",
        inside=announcing("inside") + 'int inside(int n) { return printf("-") + n; }',
        anchored=announcing("anchored") + "int anchor;",
        unwanted=announcing("unwanted"),
        whole=announcing("whole"),
    )
    flags = ["-O2", *flags.split()]
    run(SHSTK_CC, need(cc), *flags, "-w", "-c", files[1], files[4], cwd=tmp_path)
    run("gcc", "-c", "anchored.c", "unwanted.c", cwd=tmp_path)
    archiver = need("llvm-ar-19")
    run(archiver, "rcsT", "libthin.a", "inside.o", "unwanted.o", cwd=tmp_path)
    run(archiver, "rcs", "libplain.a", "anchored.o", cwd=tmp_path)
    run(archiver, "rcs", "libwhole.a", "whole.o", cwd=tmp_path)
    whole = ["-Wl,--whole-archive", "libwhole.a", "-Wl,--no-whole-archive"]
    before = set(tmp_path.iterdir())
    output = same_as_plain(tmp_path, cc, *flags, files[0], "-L.", "-lthin", "-lplain", *whole)
    assert output.endswith("-2") and "whole" in output and "unwanted" not in output
    assert "shstk_hook_enter" in run("objdump", "--disassemble=main", tmp_path / "ours").stdout
    assert {path.name for path in set(tmp_path.iterdir()) - before} <= {"plain", "ours", "cache"}


def test_lld_still_lists_its_inputs_and_gives_the_optimizers_remarks(tmp_path):
    written(
        tmp_path,
        a="int b(void); int main(void) { return b(); }",
        b="volatile int v; int b(void) { return v; }",
    )
    command = [SHSTK_CC, need("clang-14"), "-O2", "-flto"]
    run(*command, "-c", "a.c", "b.c", cwd=tmp_path)
    flags = ["-fuse-ld=lld", "-Wl,--dependency-file=inputs,-mllvm,-pass-remarks=inline"]
    assert "inlined into" in run(*command, *flags, "a.o", "b.o", cwd=tmp_path).stdout
    output, inputs = (tmp_path / "inputs").read_text().split("\n\n")[0].replace("\\", "").split(":")
    assert output == "a.out" and {"a.o", "b.o"} < set(inputs.split())
    assert all((tmp_path / path).exists() for path in inputs.split())


def test_an_optimized_link_in_a_temporary_folder_with_an_odd_name(tmp_path):
    (tmp_path / "a[b]").mkdir()
    files = written(tmp_path, a='int puts(const char *); int main(void) { puts("ran"); }')
    environment = build_environment(TMPDIR=str(tmp_path / "a[b]"))
    run(SHSTK_CC, need("clang-14"), "-flto", *files, cwd=tmp_path, env=environment)
    assert instrumentation(tmp_path / "a.out") == {"a.out"}


def test_a_mistake_in_an_optimized_link_is_told_once_in_the_linkers_words(tmp_path):
    files = written(tmp_path, a="int absent(void); int main(void) { return absent() + 1; }")
    message = run(SHSTK_CC, need("clang-14"), "-flto", *files, cwd=tmp_path, status=1).stderr
    assert message.count("undefined reference to `absent'") == 1 and "shstk-cc" not in message


def test_an_optimized_link_that_cannot_be_served_is_plain_and_says_so(tmp_path):
    files = written(tmp_path, a='int puts(const char *); int main(void) { puts("ran"); }')
    flags = ["-flto", "-fuse-ld=lld", "-Wl,--exclude-libs=ALL"]
    message = run(SHSTK_CC, need("clang-14"), *flags, *files, cwd=tmp_path).stderr
    assert "gets no shadow stack: the link has --exclude-libs=ALL" in message
    assert run(tmp_path / "a.out").stdout == "ran\n"

"""Generated programs must print the same when shstk-cc builds them as when the compiler does.

Each is also built with SHSTK_CC_TRASH=1, where a gate overwrites all that it takes to be free. A
wrong belief about any register then shows, and not only one about those that the gate needs.
"""

import os
import subprocess

import pytest

from support.cases import BRANCH_PROTECTION
from support.compilers import COMPILERS, SHSTK_CC, build_environment, compiler
from support.generator.program import generate
from support.tools import ARCH, PROGRAMS, need, run

ON_X86 = ARCH == "x86_64"
LARGE = "-O2 -mcmodel=large" + ("" if ON_X86 else " -fno-pie -no-pie")
LOCAL_ALIASES = "-O2 -fPIC -fno-semantic-interposition"
HARDENED = f"-O2 -fno-omit-frame-pointer {BRANCH_PROTECTION} -fstack-protector-strong"
FLAGS = [
    "-O2",
    "-Os",
    LARGE,
    LOCAL_ALIASES,
    HARDENED,
    "-O2 -flto",
    "-O0",
    "-O1 -fomit-frame-pointer",
    "-O3 -g -fstack-clash-protection",
    "-Os -fPIC -fno-plt -ffunction-sections",
    "-O2 -static",
]
# What only one family of compilers, on one architecture, can do.
OWN_FLAGS = {
    ("gcc", "x86_64"): "-O2 -fPIC -mtls-dialect=gnu2",
    ("gcc", "aarch64"): "-O3 -march=armv8.2-a+sve",
    ("clang", "x86_64"): "-Oz",
    ("clang", "aarch64"): "-Oz",
}
# The seed, the language, the compiler and its flags.
ESSENTIAL = [(1, "c++", "gcc-12", "-Os"), (2, "c", "clang-19", "-O2")]
QUICK = [
    (3, "c", "gcc-12", "-O2"),
    (4, "c", "gcc-12", LARGE),
    (5, "c", "gcc-12", LOCAL_ALIASES),
    (6, "c++", "gcc-12", "-O2 -flto"),
    (7, "c", "gcc-12", HARDENED),
    (8, "c++", "clang-14", "-O2"),
    (9, "c", "clang-14", "-Os"),
    (10, "c++", "clang-19", "-Os"),
    (11, "c", "clang-19", "-O2 -flto"),
    (12, "c", "clang-19", "-O0"),
]


def slow_cases():
    """Each compiler with each set of flags. GENERATED_ROUNDS repeats that with further seeds."""
    builds = [
        (name, flags)
        for name in COMPILERS
        for flags in [*FLAGS, OWN_FLAGS[name.partition("-")[0], ARCH]]
    ]
    rounds = range(int(os.environ.get("GENERATED_ROUNDS", "1")))
    return [
        (100 * (1 + round_) + n, ["c", "c++"][(round_ + n + n // (len(FLAGS) + 1)) % 2], *build)
        for round_ in rounds
        for n, build in enumerate(builds)
    ]


def output_of(folder, seed, language, name, flags, launcher=(), **variables):
    """Builds a program and runs it. Returns its lines, and then how it ended."""
    source = folder / ("program.c" if language == "c" else "program.cc")
    source.write_text(generate(seed, language))
    driver = compiler(name).c if language == "c" else compiler(name).cxx
    linker = ["-fuse-ld=lld"] if (name, "-flto" in flags) == ("clang-14", True) else []
    options = ["-w", "-pthread", f"-I{PROGRAMS}", *flags.split(), *linker, "-o", folder / "program"]
    run(*launcher, driver, source, *options, env=build_environment(**variables))
    try:
        result = run(folder / "program", cwd=folder, status=None, timeout=20)
    except subprocess.TimeoutExpired:
        return ["it hangs"]
    return [*result.stdout.splitlines(), result.returncode]


def plain_output(folder, *case):
    output = output_of(folder, *case)
    assert output[-1] == 0 and len(output) > 20, "the generator or the compiler is at fault"
    return output


def pushing_gates(program):
    """How many it has. Each calls the hook when it cannot do the work."""
    listing = run(need("objdump"), "--disassemble", program).stdout
    return listing.count("<shstk_hook_enter")


@pytest.mark.parametrize(
    ("seed", "language", "name", "flags"),
    [
        *(pytest.param(*case, marks=pytest.mark.essential) for case in ESSENTIAL),
        *QUICK,
        *(pytest.param(*case, marks=pytest.mark.slow) for case in slow_cases()),
    ],
)
def test_the_output_is_that_of_a_plain_build(tmp_path, seed, language, name, flags):
    case = (seed, language, name, flags)
    expected = plain_output(tmp_path, *case)
    assert output_of(tmp_path, *case, [SHSTK_CC]) == expected
    assert pushing_gates(tmp_path / "program") > 10
    ordinary = (tmp_path / "program").read_bytes()
    assert output_of(tmp_path, *case, [SHSTK_CC], SHSTK_CC_TRASH="1") == expected
    assert (tmp_path / "program").read_bytes() != ordinary


# The first register that a gate takes for itself, and where the gate has finished with it.
SPOILING = "leaq 1(%r11), %r11" if ON_X86 else "add x16, x16, 1"
GATE_END = r"^\.Lshstk_done[0-9]*:" if ON_X86 else r"ldp x16, x17, \[sp\], #16"


@pytest.mark.parametrize("name", ["gcc-12", "clang-19"])
def test_a_gate_that_spoils_a_register_is_noticed(tmp_path, name):
    """The compiler's real assembler is here one that adds an instruction to each gate."""
    real = need(run(compiler("gcc-12").c, "-print-prog-name=as").stdout.strip())
    case = (5, "c", name, f"-O2 -B{tmp_path}/" + " -fno-integrated-as" * ("clang" in name))
    expected = plain_output(tmp_path, *case)

    def output_with(instruction):
        edit = f"sed -i 's/{GATE_END}/&; {instruction}/'"
        (tmp_path / "as").write_text(
            "#!/bin/sh\n"
            f'for word; do case $word in *.s) {edit} "$word"; esac; done\n'
            f'exec {real} "$@"\n'
        )
        (tmp_path / "as").chmod(0o755)
        return output_of(tmp_path, *case, [SHSTK_CC])

    assert output_with("nop") == expected
    assert output_with(SPOILING) != expected


@pytest.mark.slow
@pytest.mark.native
@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_programs_have_no_undefined_behaviour(tmp_path, seed, language):
    checked = "-O0 -fsanitize=address,undefined -fno-sanitize-recover=all"
    expected = plain_output(tmp_path, seed, language, "gcc-12", checked)
    assert plain_output(tmp_path, seed, language, "clang-19", "-O3") == expected

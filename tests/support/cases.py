"""The self-checking cases of tests/programs/runtime, which run on both kinds of shadow stack."""

import re

from support.compilers import SHSTK_CC
from support.runtime import pkg_config, static_options
from support.tools import ARCH, LOADER, PROGRAMS, ROOT, need, run

FOLDER = PROGRAMS / "runtime"
C_SOURCES = ("jumps.c", "contexts.c", "spawning.c", "signals.c")
SOURCES = (*C_SOURCES, "exceptions.cc")

# What differs between architectures: flags that mark a file as fit for a shadow stack, or that keep
# the compiler from minding one, and the setting with which glibc turns it on.
MARK_FLAGS, UNAWARE_FLAGS, BY_GLIBC = {
    "x86_64": (["-fcf-protection", "-Wl,-z,shstk"], ["-fcf-protection=none"], "hwcaps=SHSTK"),
    "aarch64": (["-mbranch-protection=standard"], [], "aarch64_gcs=3"),
}[ARCH]
# What distributions add to protect branches and returns.
BRANCH_PROTECTION = MARK_FLAGS[0]
# For cases that use __builtin_longjmp, which Clang lacks on AArch64.
OTHER_BUILD = {"x86_64": "clang -O2", "aarch64": "gcc -O2"}[ARCH]
GLIBC_ENABLES = f"GLIBC_TUNABLES=glibc.cpu.{BY_GLIBC}"


def names(sources=SOURCES):
    texts = ((FOLDER / source).read_text() for source in sources)
    return [name for text in texts for name in re.findall(r"^CASE\((\w+)\)", text, re.M)]


def compile_cases(folder, *flags, sources=SOURCES, compiler="gcc", launcher=()):
    """Object files of the cases, built with `flags`, and of their uninstrumented driver."""
    common = [
        need(compiler),
        "-c",
        "-g",
        "-D_GNU_SOURCE",
        f"-I{ROOT / 'runtime/abi'}",
        f"-I{FOLDER}",
    ]
    common += ["-U_FORTIFY_SOURCE", *["-fcf-protection=return"] * (ARCH == "x86_64")]
    common += [flag for flag in flags if flag.startswith("-mbranch-protection")]
    run(*common, "-O1", "-fno-omit-frame-pointer", FOLDER / "case.c", cwd=folder)
    run(
        *launcher,
        *common,
        *flags,
        *(FOLDER / source for source in {"descend.c", *sources}),
        cwd=folder,
    )
    return sorted(folder.glob("*.o"))


def link_cases(objects, output, package, *flags, compiler="g++"):
    libraries = pkg_config("--libs", *static_options(flags), package) if package else ()
    run(need(compiler), *objects, *flags, *libraries, "-lm", "-o", output)
    return output


def build_soft_cases(folder, flags, link_flags=(), *, sources=SOURCES, compiler):
    """The program of the cases, with a software stack."""
    linker = {"gcc": "g++", "clang": "clang++"}[compiler]
    if compiler == "gcc":
        # The cases know an instrumented function by its code, and a cold part may not show it.
        flags = [*flags, "-fno-reorder-blocks-and-partition"]
    objects = compile_cases(folder, *flags, sources=sources, compiler=compiler, launcher=[SHSTK_CC])
    run(SHSTK_CC, linker, *objects, *link_flags, "-lm", "-o", folder / "cases")
    return folder / "cases"


def cet_loader(sysroot):
    """A command that runs a program on the glibc of the cet_glibc fixture."""
    return f"{sysroot}/lib64/{LOADER} --library-path {sysroot}/lib64"


def check_passed(result):
    status, output = result
    assert status == 0 and output.endswith("passed with hardware\n"), output


def run_each(machine, folder, command, cases):
    """Run `command NAME` for each case in one job. Returns each one's status and output."""
    script = f"""
        ulimit -c 0
        for name in {" ".join(cases)}; do
          echo "@@ $name"; {command} $name 2>&1; echo "@@ $?"
        done"""
    output = machine.run(script, cwd=folder).stdout
    found = re.findall(r"^@@ (\w+)\n(.*?)@@ (\d+)$", output, re.M | re.S)
    return {name: (int(status), text) for name, text, status in found}

"""A library with a software shadow stack, in a host without one."""

import functools

from support.crashes import dump_here
from support.runtime import compile_soft
from support.tools import ARCH, compile_program

BUILDS = ["g++ -O2", "g++ -O0", "clang++ -O2"]
if ARCH == "aarch64":
    BUILDS = BUILDS[:2]  # Clang has no __builtin_setjmp.


class Mixed:
    """`mixed(build, leave, route, end)` is a core. bt/mixed_host.cc explains the last three."""

    def __init__(self, folders):
        self._program = functools.cache(lambda build: self._build(build, folders.mktemp("mixed")))

    @staticmethod
    def _build(build, folder):
        compiler, level = build.split()
        flags = [level, "-fno-stack-protector", "-U_FORTIFY_SOURCE"]
        library = folder / "libmixed.so"
        compile_soft("bt/mixed_library.cc", library, *flags, "-fPIC", "-shared", compiler=compiler)
        flags += ["-std=c++17", "-pthread", library]
        return compile_program("bt/mixed_host.cc", folder / "mixed", *flags, compiler=compiler)

    def __call__(self, build, *arguments):
        program = self._program(build)
        return dump_here(program, program.with_name("-".join(arguments)), *arguments)

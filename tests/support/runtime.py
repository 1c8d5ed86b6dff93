"""Building test programs against the runtime in build/, with the flags that pkg-config gives."""

import functools
import os
import shlex

from support.compilers import SHSTK_CC
from support.tools import ARCH, BUILD, compile_program, need, run


@functools.cache
def pkg_config(*arguments):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(BUILD / "pkgconfig")}
    return tuple(shlex.split(run(need("pkg-config"), *arguments, env=environment).stdout))


def soft_package(compiler):
    return "shstk-soft-clang" if "clang" in (compiler or "") else "shstk-soft"


def static_options(flags):
    """What pkg-config must be told for a link with these flags."""
    if "-static-pie" in flags:
        return ["--static", "--define-variable=rpath="]
    return ["--static"] if "-static" in flags else []


def _compile_with(package, source, output, flags, compiler):
    from_package = pkg_config("--cflags", "--libs", *static_options(flags), package)
    return compile_program(source, output, *flags, *from_package, compiler=compiler)


def compile_linked(source, output, *flags, compiler=None):
    """As compile_program, linked with libshstk. `flags` may hold -static or -shared."""
    return _compile_with("shstk", source, output, flags, compiler)


def compile_soft(source, output, *flags, compiler=None, inline=False):
    """As compile_linked, with a software shadow stack: by a package's hooks, or by shstk-cc.

    For AArch64 GCC has no hooks, so there it always takes shstk-cc.
    """
    if inline or (ARCH == "aarch64" and soft_package(compiler) == "shstk-soft"):
        return compile_program(source, output, *flags, compiler=compiler, launcher=SHSTK_CC)
    return _compile_with(soft_package(compiler), source, output, flags, compiler)

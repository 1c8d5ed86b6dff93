"""Building test programs against the runtime in build/, by pkg-config or by shstk-cc."""

import functools
import os
import shlex

from support.compilers import SHSTK_CC
from support.tools import BUILD, compile_program, need, run


@functools.cache
def pkg_config(*arguments):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(BUILD / "pkgconfig")}
    return tuple(shlex.split(run(need("pkg-config"), *arguments, env=environment).stdout))


def static_options(flags):
    """What pkg-config must be told for a link with these flags."""
    if "-static-pie" in flags:
        return ["--static", "--define-variable=rpath="]
    return ["--static"] if "-static" in flags else []


def compile_linked(source, output, *flags, compiler=None):
    """As compile_program, linked with libshstk. `flags` may hold -static or -shared."""
    from_package = pkg_config("--cflags", "--libs", *static_options(flags), "shstk")
    return compile_program(source, output, *flags, *from_package, compiler=compiler)


def compile_soft(source, output, *flags, compiler=None):
    """As compile_program, through shstk-cc, and so with a software shadow stack."""
    return compile_program(source, output, *flags, compiler=compiler, launcher=SHSTK_CC)

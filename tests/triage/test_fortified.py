"""An overflow that _FORTIFY_SOURCE refuses has the signature that it has when it happens."""

import pytest

from support.runtime import compile_soft
from support.tools import compile_program, need, run
from support.traces import trace

SOURCE = "triage/fortified.c"
ON_THE_STACK = [
    *("by_strcpy", "by_inlined_call", "by_sprintf", "by_read", "at_an_index"),
    *("when_realigned", "of_alloca", "of_the_caller", "through_a_tail_call"),
]
OUTSIDE = [
    *("outside_in_a_global", "outside_in_the_heap"),
    *("outside_by_a_tail_call", "outside_in_a_member"),
]


def signatures(dump, program, functions):
    return {name: trace("-n1", dump(program, name, 200))["signature"] for name in functions}


@pytest.mark.parametrize(
    ("compile_one", "compiler", "flags"),
    [
        (compile_program, "gcc", "-O2 -D_FORTIFY_SOURCE=2 -fstack-protector-strong"),
        (compile_program, "gcc", "-Os -D_FORTIFY_SOURCE=3 -static"),
        (compile_soft, "gcc", "-O2 -D_FORTIFY_SOURCE=3 -fno-plt -fstack-protector-strong"),
        (compile_soft, "gcc", "-O2 -fstack-protector-strong"),
    ],
    ids=["level-2", "level-3-static", "level-3-soft", "unfortified"],
)
def test_the_buffers_function_signs(compile_one, compiler, flags, dump, tmp_path):
    flags = ["-U_FORTIFY_SOURCE", *flags.split()]
    program = compile_one(SOURCE, tmp_path / "fortified", *flags, compiler=compiler)
    expected = {name: f"stack-smash in {name}" for name in ON_THE_STACK}
    assert signatures(dump, program, ON_THE_STACK) == expected


def test_a_buffer_elsewhere_is_no_smash(dump, tmp_path):
    program = compile_program(SOURCE, tmp_path / "fortified", "-O2", "-D_FORTIFY_SOURCE=2")
    for name, signature in signatures(dump, program, OUTSIDE).items():
        assert signature.startswith("abort-message in ")
        assert name in signature


def test_it_needs_no_debug_information(dump, tmp_path):
    program = compile_program(
        SOURCE, tmp_path / "fortified", "-O2", "-D_FORTIFY_SOURCE=2", compiler="clang"
    )
    run(need("strip"), "--strip-debug", program)
    names = ["by_strcpy", "through_a_tail_call"]
    assert signatures(dump, program, names) == {name: f"stack-smash in {name}" for name in names}

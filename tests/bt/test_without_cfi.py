"""Unwinding by the machine code, with files from which all CFI and all symbols are gone."""

import functools

import pytest

from support.bare import bare_stops_of, make_bare_core, shstk_bt_bare
from support.cores import Core
from support.recovery import Case, keep, try_cases
from support.recovery_stops import SUBJECTS
from support.tools import ARCH, compile_program
from support.traces import functions, text, trace

# Each shape, and a function that its true chain must have.
SHAPES = {
    "shrink_wrapped": "shrink_wrapped",
    "table": "table",
    "allocated": "allocated",
    "realigned": "realigned",
    "realigned_and_allocated": "realigned_and_allocated",
    "large": "large",
    "cold": "give_up",
    "endless": "endless",
    "tail_call": "allocated",
    "stack_arguments": "many",
    "in_handler": "in_handler",
    "in_thread": "start",
}
BUILDS = {
    "gcc": ("gcc", "-O2", "-fomit-frame-pointer", "-fstack-clash-protection"),
    "gcc-small-static": ("gcc", "-Os", "-static"),
    "clang": ("clang", "-O2", "-fomit-frame-pointer", "-fstack-protector-strong"),
}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def build_with(compiler, *flags):
        program = tmp_path_factory.mktemp("shapes") / "shapes"
        flags = (*flags, "-pthread", "-Wl,--build-id")
        return compile_program("bt/shapes.c", program, *flags, compiler=compiler)

    return build_with


def physical_frames(*arguments):
    frames = trace(*arguments, status=1)["threads"][0]["frames"]
    return [frame for frame in frames if not frame["inlined"]]


def pcs(frames):
    return [frame["pc"] for frame in frames]


def bare(core, program):
    """The arguments with which shstk-bt reads a bare copy."""
    root = program.parent / "root"
    return "--sysroot", root, make_bare_core(core, core.with_name("bare.core"), root)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("command", BUILDS.values(), ids=BUILDS)
def test_the_chain_is_that_which_cfi_gives(build, dump, command, shape):
    program = build(*command)
    core = dump(program, shape)
    truth = physical_frames(core)
    assert SHAPES[shape] in functions(truth)
    arguments = bare(core, program)
    frames = physical_frames(*arguments)
    assert pcs(frames) == pcs(truth)
    assert not any(frame["function"] for frame in frames if frame["module"] != "[vdso]")
    assert {frame["source"] for frame in frames[1:]} - {"signal-context"} == {"code"}
    report = text(*arguments, status=1)
    assert "(unwound without CFI)" in report and "may be missing" not in report


def test_an_address_whose_call_leads_elsewhere_is_no_frame(build, dump):
    program = build(*BUILDS["gcc"])
    path = dump(program, "stack_arguments")
    truth = physical_frames(path)
    assert functions(truth)[1:4] == ["busy", "many", "stack_arguments"]
    # The call in stack_arguments names many, and so cannot have led to busy.
    own, other = (int(pc, 16).to_bytes(8, "little") for pc in pcs(truth[2:4]))
    core = Core.read(path)
    stack = core.segment(core.register(core.machine.sp))
    assert own in stack.data
    stack.data[:] = stack.data.replace(own, other)
    arguments = bare(core.write(path), program)
    assert pcs(physical_frames(*arguments)) == pcs(truth[:2])
    assert "frames may be missing" in text(*arguments, status=1)


def test_a_return_to_zero_on_a_fiber_ends_with_a_gap(build, dump):
    core = dump(build("gcc", "-O2", "-fno-omit-frame-pointer"), "zero_on_fiber")
    assert int(physical_frames(core)[0]["pc"], 16) == 0
    assert "missing" in text(core, status=1)


def test_packaged_programs(tmp_path):
    """A quick part of bench_unwinding.py. The stops differ between runs."""
    programs = [name for name in ("lua5.4", "perl", "bash", "sed", "xz") if name in SUBJECTS]
    results = []
    for stop in (stop for program in programs for stop in bare_stops_of(program, 4)):
        results += try_cases([Case.intact(stop), Case.random(stop, 0)], shstk_bt_bare)
    for result in results:
        is_slandered = result.verdict != "unknown" and not result.case.lost
        if result.score.false_frame or result.score.unmarked_gap or is_slandered:
            core = keep(result.case, tmp_path / "core")
            pytest.fail(f"{result.faults()} in {core}\n{result.case.explain()}")
    intact = [result.score.whole for result in results if not result.case.lost]
    assert sum(intact) >= (0.9 if ARCH == "x86_64" else 0.8) * len(intact)
    damaged = [result.score.survivors for result in results if result.case.lost]
    assert sum(damaged) >= 0.4 * len(damaged)

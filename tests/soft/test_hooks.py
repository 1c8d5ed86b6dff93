"""The gates and their hooks: what they keep, what they stop, and where they can be used."""

import os
import re
import resource
import signal

import pytest

from support import cases
from support.runtime import compile_soft
from support.tools import ARCH, BUILD, compile_program, need, run

SOURCES = ("../soft/hooks.c", "../soft/stepping.c", "../soft/racing.c")
# The second is given only a function that the slow paths also call directly.
ARE_NOT_FOLLOWED = (
    "shstk_arch_call_saving_vectors",
    "shstk_arch_call_on_stack",
    "__stack_chk_fail@plt",
)


def without_cores():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def crash(*command, dies_by, **settings):
    environment = {**os.environ, **settings}
    return run(*command, status=-dies_by, env=environment, preexec_fn=without_cores)


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def program(request, tmp_path_factory):
    return cases.build_soft_cases(
        tmp_path_factory.mktemp("hooks"),
        [request.param, *["-mno-red-zone"] * (ARCH == "x86_64"), f"-I{cases.FOLDER.parent}"],
        sources=(*SOURCES, "../soft/registers.S"),
        compiler="gcc",
    )


@pytest.mark.kernel
@pytest.mark.parametrize("name", cases.names(SOURCES))
def test_case(program, name):
    result = run(program, name, preexec_fn=without_cores, timeout=900)
    assert result.stdout == "passed without hardware\n"


def test_all_that_the_slow_paths_call_spares_the_vector_registers():
    """This holds CALLED_BY_HOOKS, in runtime/build.mk, to the calls that the code really makes."""
    forbidden, branch = {
        "x86_64": (r"%[xyz]?mm|%st\b|call +\*", r"(?:call|j\w+) +"),
        "aarch64": (r"[\t {][bhsdqvz]\d\d?[.,]|\tblr\t", r"(?:bl?|b\.\w+|[ct]bn?z)\t(?:\S+, )*"),
    }[ARCH]
    listing = run(need("objdump"), "-d", "--no-show-raw-insn", BUILD / "libshstk.so").stdout
    found = re.findall(r"^0*(\w+) <(\S+)>:\n(.*?)\n$", listing, re.MULTILINE | re.DOTALL)
    functions = {address: (name, code) for address, name, code in found}
    pending = [at for at, name, _ in found if name in ("shstk_soft_enter", "shstk_soft_exit")]
    reached = set(pending)
    while pending:
        name, code = functions[pending.pop()]
        if name in ARE_NOT_FOLLOWED:
            continue
        assert "@plt" not in name and not re.search(forbidden, code), name
        callees = set(re.findall(rf"\t{branch}(\w+) <[^+>]+>", code)) - reached
        reached |= callees
        pending += callees
    assert {"shstk_pool_take", "shstk_is_return_address"} <= {functions[at][0] for at in reached}


@pytest.mark.parametrize(
    ("compiler", "level"), [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O2")]
)
def test_random_sequences(tmp_path, compiler, level):
    program = compile_soft("soft/random.cc", tmp_path / "random", level, compiler=compiler)
    for seed in range(1, 9):
        counts = re.findall(r"\d+", run(program, str(seed), "40000").stdout)
        assert len(counts) == 5 and all(int(count) > 200 for count in counts), (seed, counts)


@pytest.mark.parametrize(("host_compiler", "depth"), [("gcc", 3), ("clang", 3), (None, 2)])
def test_library_loaded_and_unloaded(tmp_path, host_compiler, depth):
    plugin = compile_soft("soft/plugin.c", tmp_path / "plugin.so", "-O2", "-shared", "-fPIC")
    build = compile_soft if host_compiler else compile_program
    host = build("soft/host.c", tmp_path / "host", compiler=host_compiler)
    assert run(host, plugin).stdout == f"{depth} " * 3


@pytest.fixture(scope="module")
def stops(tmp_path_factory):
    return compile_soft("soft/stops.c", tmp_path_factory.mktemp("stops") / "stops", "-O1")


@pytest.mark.parametrize("how", ["plain", "blocked"])
def test_wrong_return_is_stopped(stops, how):
    message = crash(stops, how, dies_by=signal.SIGABRT).stderr
    assert message.count("its return address was overwritten with 0x") == 1


def test_handler_runs_once_and_cannot_resume(stops):
    assert crash(stops, "handler", dies_by=signal.SIGABRT).stdout == "handled 6\n"


def test_wrong_stack_pointer_is_stopped(stops):
    message = crash(stops, "pivot", dies_by=signal.SIGABRT).stderr
    assert "its stack pointer is wrong, and it would go to 0x4242424242424242" in message


def test_setting_lets_the_return_go_ahead(stops):
    assert run(stops, status=42, env={"SHSTK_SOFT_CHECK": "0"}).stderr == ""


@pytest.mark.kernel
def test_crash_in_libc_after_a_jump_has_no_stale_frame(stops):
    report = crash(stops, "jump", dies_by=signal.SIGSEGV, SHSTK_REPORT="1").stderr
    assert re.findall(r" in (\w+) at \S*stops.c", report) == ["crash_after_jump", "main"]


@pytest.mark.kernel
def test_a_jump_through_an_overwritten_buffer_stops_with_the_chain_whole(stops):
    report = crash(stops, "jmp_buf", dies_by=signal.SIGABRT, SHSTK_REPORT="1").stderr
    assert report.startswith("shstk: longjmp would go nowhere: the jmp_buf at 0x")
    assert re.findall(r" in (\w+) at \S*stops.c", report) == ["parse", "protect", "main"]


@pytest.mark.parametrize(
    "flags", ["", "-flto -fno-plt", "-fuse-ld=gold", "-Wl,--no-relax -fPIC", "-static"]
)
def test_code_that_runs_before_main_or_inside_libc(tmp_path, flags):
    program = compile_soft("soft/early.c", tmp_path / "early", "-O2", *flags.split())
    assert run(program).stdout == "resolved 3, constructed 1, in a thread 1\n"

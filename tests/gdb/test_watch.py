"""shstk-watch."""

import re

import pytest

from support.debugger import debug, debug_on
from support.runtime import compile_soft
from support.tools import CROSS, compile_program, line_of, need, run

SOURCE = "triage/watched.cc"
GUILTY = rf"the write came from \S*watched.cc:{line_of(SOURCE, 'write')}\.\n"
OUT_OF_WATCHPOINTS = "out of hardware watchpoints"
FLAGS = ("-fno-stack-protector", "-U_FORTIFY_SOURCE", "-pthread")


def build(folder, flags="-O2", compiler="g++"):
    return compile_program(SOURCE, folder / "watched", *FLAGS, *flags.split(), compiler=compiler)


@pytest.fixture
def session(request, tmp_path):
    """Runs the system's GDB, where watchpoints work: for Arm that is the guest."""

    def run_commands(commands, *arguments):
        commands = ["set confirm off", *commands]
        if not CROSS:
            return debug(need("gdb"), commands, *arguments)[2:]
        machine = request.getfixturevalue("plain_machine")
        return debug_on(machine, tmp_path, need("gdb"), commands, *arguments)[2:]

    return run_commands


def assert_caught(shown, function="handle"):
    before, _, after = shown.partition("innocent so far\n")
    assert "the last instruction changed" not in before
    assert re.search(rf"the last instruction changed the return address of {function}\b", after)
    assert re.search(r"^#0 .* in scribble ", after, re.M)
    assert re.search(GUILTY, after)


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("g++", "-O2"), ("g++", "-O0 -no-pie"), ("clang++", "-O2 -fomit-frame-pointer")],
)
def test_recursion_jumps_exceptions_and_threads(session, compiler, flags, tmp_path):
    scenes = [f"run {scene}" for scene in ("leaving", "deep", "crowd", "lent")]
    commands = ["shstk-watch handle", *scenes, "info breakpoints"]
    said, leaving, deep, crowd, lent, listing = session(commands, build(tmp_path, flags, compiler))
    assert said.startswith("shstk: watching the return address of handle")
    for shown in (leaving, deep, crowd, lent):
        assert_caught(shown)
    assert [shown.count(OUT_OF_WATCHPOINTS) for shown in (leaving, deep, crowd)] == [0, 1, 1]
    assert " in thread 1, from 0x" in lent
    assert listing == "No breakpoints or watchpoints.\n"


@pytest.mark.native
def test_from_the_last_crash_even_after_its_end(gdb, tmp_path):
    program = compile_soft(SOURCE, tmp_path / "watched", "-O2", *FLAGS)
    commands = ["shstk-watch", "run", "continue", "shstk-watch", "run", "shstk-watch -off", "run"]
    _, _, too_soon, _, _, said, caught, _, unwatched = debug(
        gdb, ["set confirm off", *commands], program
    )
    assert "There has been no crash" in too_soon
    assert_caught(caught, re.search(r"return address of (\w+)", said)[1])
    assert "received signal SIGABRT" in unwatched


@pytest.mark.native
def test_from_the_core_of_a_stripped_program(session, dump, tmp_path):
    program = build(tmp_path)
    symbols = run(need("nm"), program).stdout
    run(need("strip"), program)
    said, shown = session(["shstk-watch", "run"], program, dump(program))
    offset = re.search(r"address of watched\+0x(\w+)", said)[1]
    assert re.search(rf"^0*{offset} T (act|handle)$", symbols, re.M)
    assert f"the last instruction changed the return address of watched+0x{offset}" in shown


def test_a_call_that_is_already_under_way(session, tmp_path):
    commands = ["tbreak scribble", "run", "up", "shstk-watch handle", "frame", "continue"]
    _, before, _, _, frame, after = session(commands, build(tmp_path, "-O0"))
    assert frame.startswith("#1 ")
    assert_caught(before + after)


@pytest.mark.native
def test_in_a_library_that_is_loaded_later(session, tmp_path):
    library = build(tmp_path, "-O2 -shared -fPIC")
    script = f"import ctypes; ctypes.CDLL('{library}').main(0, None)"
    said, shown = session(["shstk-watch handle", "run"], "--args", "/usr/bin/python3", "-c", script)
    assert "there is no function handle yet" in said
    assert_caught(shown)


@pytest.mark.native
def test_when_there_is_no_watchpoint_to_be_had(session, tmp_path):
    taken = [f"watch -l ((char *) &landing)[{8 * number}]" for number in range(4)]
    commands = ["shstk-watch handle", "start", *taken, "continue", "delete"]
    commands += ["set can-use-hw-watchpoints 0", "run", "shstk-watch -x"]
    *_, all_taken, _, _, forbidden, misused = session(commands, build(tmp_path, "-O0"))
    assert OUT_OF_WATCHPOINTS in all_taken
    assert "no hardware watchpoint can be set" in forbidden
    assert "received signal SIGSEGV" in all_taken
    assert misused.startswith("Usage: shstk-watch")


@pytest.mark.native
def test_code_whose_names_resemble_the_systems_is_blamed(session, tmp_path):
    source = tmp_path / "bits" / "fill.c"
    source.parent.mkdir()
    source.write_text("void fill(volatile char *to) { for (int i = 0; i < 200; i++) to[i] = 1; }")
    library = compile_program(source, tmp_path / "libc.solver.so", "-O0", "-shared", "-fPIC")
    (main := tmp_path / "main.c").write_text(
        """void fill(char *);
        void handle(void) { char buffer[8]; fill(buffer); }
        int main(void) { handle(); }"""
    )
    program = compile_program(main, tmp_path / "main", "-O0", *FLAGS, "-Wl,--no-as-needed", library)
    _, shown = session(["shstk-watch handle", "run"], program)
    assert re.search(r"the write came from \S*fill.c:1\.", shown)


@pytest.mark.native
def test_a_write_in_an_inlined_call_is_given_its_own_line(session, tmp_path):
    """On x86-64 the function is a leaf with no frame, so its slot is at the stack pointer."""
    (source := tmp_path / "main.c").write_text(
        """volatile int count = 200;
        static void fill(volatile char *to) { for (int i = 0; i < count; i++) to[i] = 1; }
        __attribute__((noinline)) void handle(void) { char buffer[8]; fill(buffer); }
        int main(void) { handle(); return count; }"""
    )
    program = compile_program(source, tmp_path / "main", "-O2", *FLAGS, compiler="clang")
    _, shown = session(["shstk-watch handle", "run"], program)
    assert re.search(r"the write came from \S*main.c:2\.", shown)

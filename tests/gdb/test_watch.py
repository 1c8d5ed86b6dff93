"""shstk-watch."""

import re

import pytest

from support.debugger import debug, debug_on, gdb_arguments
from support.runtime import compile_soft
from support.tools import ARCH, CROSS, compile_program, line_of, need, run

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


ENDINGS = "triage/endings.c"
VICTIM = "handle" if ARCH == "aarch64" else "hold"


def came_from(marker):
    return rf"the write came from \S*endings.c:{line_of(ENDINGS, marker)}\.\n"


def written(folder, text, *flags):
    (source := folder / "main.c").write_text(text)
    return compile_program(source, folder / "main", "-O2", *FLAGS, *flags)


def test_writes_by_the_kernel_and_by_the_library(session, tmp_path):
    program = compile_program(ENDINGS, tmp_path / "endings", "-O2", *FLAGS)
    (tmp_path / "input").write_text("I" * 400)
    scenes = ["read", "readv", "copy"]
    commands = ["set startup-with-shell on", f"shstk-watch {VICTIM}"]
    commands += [f"run {scene} <{tmp_path}/input" for scene in scenes]
    for scene, shown in zip(scenes, session(commands, program)[2:], strict=True):
        assert ("a system call has just changed" in shown) == (scene != "copy")
        assert re.search(came_from(scene), shown)


@pytest.mark.native
@pytest.mark.parametrize("fill", ["A", "\0"])
def test_a_bare_system_call_is_not_missed_in_silence(session, fill, tmp_path):
    text = """#include <sys/syscall.h>
        #include <unistd.h>
        __attribute__((noinline)) void handle(void) { char b[8]; syscall(SYS_read, 0, b, 200); }
        int main(void) { volatile char room[400]; handle(); return room[0]; }"""
    (tmp_path / "input").write_text(fill * 400)
    victim = "main" if ARCH == "aarch64" else "handle"
    _, shown = session([f"shstk-watch {victim}", f"run <{tmp_path}/input"], written(tmp_path, text))
    assert "no watchpoint fired" in shown
    assert "the write came from" not in shown


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_failed_canary(session, compiler, tmp_path):
    (source := tmp_path / "main.c").write_text(
        """__attribute__((noinline)) void handle(int count) { volatile char buffer[8];
          for (int i = 0; i < count; i++) buffer[i] = 'W';
        }
        int main(int argc, char **argv) { for (int i = 0; i < 10; i++) handle(i * argc); }"""
    )
    flags = "-O1", "-fno-builtin", "-fstack-protector-all"
    program = compile_program(source, tmp_path / "main", *flags, compiler=compiler)
    _, missed, said, caught = session(["shstk-watch main", "run", "shstk-watch", "run"], program)
    assert "the canary of handle is overwritten, and was not guarded" in missed
    assert "watching the canary of handle" in said
    assert "the last instruction changed the canary of handle" in caught
    assert re.search(r"the write came from \S*main.c:2\.", caught)


@pytest.mark.native
@pytest.mark.only("x86_64", "with GCC for Arm, an overflow spares its own slot")
def test_a_call_with_no_watchpoint_is_served_first_in_the_next_run(session, tmp_path):
    text = """volatile int count = 40;
        __attribute__((noipa)) void handle(volatile char *outer, int depth) { char buffer[8];
          for (int i = 0; !depth && i < count; i++) outer[i] = 'W';
          if (depth) handle(outer ?: buffer, depth - 1);
          __asm__ volatile("" ::: "memory"); }
        int main(void) { handle(0, 9); return 0; }"""
    _, missed, caught = session(["shstk-watch handle", "run", "run"], written(tmp_path, text))
    assert "while no watchpoint was free for it" in missed
    assert re.search(r"the write came from \S*main.c:3\.", caught)


@pytest.mark.native
@pytest.mark.only("x86_64", "with GCC for Arm, an overflow spares its own slot")
def test_a_clone_with_no_debug_information_that_ends_in_a_tail_call(session, tmp_path):
    text = """__attribute__((noipa)) void last(int count) { char buffer[8], *volatile to = buffer;
          for (volatile char *at = to; count--;) *at++ = 'W'; }
        __attribute__((noinline)) static void handle(int count, int more) { last(count + more); }
        int main(int argc, char **argv) { handle(argc, 60); handle(argc + 1, 60); return 0; }"""
    said, shown = session(["shstk-watch handle", "run"], written(tmp_path, text, "-g0", "-O3"))
    assert "watching the return address of handle.constprop" in said
    assert "the last instruction changed the return address of handle.constprop" in shown


@pytest.mark.native
def test_the_line_of_a_store_that_ends_an_inlined_call(session, tmp_path):
    text = """volatile int count = 200, sum;
        static inline void put(volatile char *to) { *to = 1; }
        static inline void tally(void) { sum++; }
        __attribute__((noinline)) void handle(void) { char buffer[8];
          for (int i = 0; i < count; i++) { put(buffer + i); tally(); } }
        int main(void) { volatile char room[400]; handle(); return room[0]; }"""
    victim = "main" if ARCH == "aarch64" else "handle"
    _, shown = session([f"shstk-watch {victim}", "run"], written(tmp_path, text))
    assert re.search(r"^#0 .* in put at \S*main.c:2 ", shown, re.M)
    assert re.search(r"the write came from \S*main.c:2\.", shown)


@pytest.mark.native
@pytest.mark.only("x86_64", "the overflow is laid out for it")
def test_rust(session, tmp_path):
    (source := tmp_path / "smash.rs").write_text(
        """#[inline(never)] fn handle(count: usize) { let mut buffer = [0u8; 8];
          for i in 0..count { unsafe { buffer.as_mut_ptr().add(i).write_volatile(b'W') } }
        }
        fn main() { handle(std::env::args().count() * 200); println!("back") }"""
    )
    run(need("rustc"), "-g", "-O", source, "-o", tmp_path / "smash")
    commands = ["run", "shstk-watch", "run", "shstk-watch smash::handle", "run", "show language"]
    _, _, by_crash, _, by_name, language = session(commands, tmp_path / "smash")
    for shown in (by_crash, by_name):
        assert "the last instruction changed the return address of smash::handle" in shown
        assert re.search(r"the write came from \S*smash.rs:2\.", shown)
        assert "language" not in shown
    assert "auto; currently rust" in language


@pytest.mark.native
def test_a_front_end_is_given_a_reason_for_the_stop(tmp_path):
    words = gdb_arguments(need("gdb"), ["shstk-watch handle", "run"], "-i=mi", build(tmp_path))
    (stop,) = re.findall(r"^\*stopped.*", run(*words).stdout, re.M)
    assert 'reason="access-watchpoint-trigger"' in stop
    assert 'func="scribble"' in stop

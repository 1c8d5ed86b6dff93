"""A program behaves under shstk-run as it does without."""

import signal

import pytest

from support.cases import cet_loader
from support.tools import BUILD, LOADER, compile_program, need, run

RUN = BUILD / "shstk-run"
SIZES = range(4096, 16385, 512)


@pytest.fixture
def small_stack(tmp_path):
    return compile_program("run/small_stack.c", tmp_path / "small", "-O1", "-Wl,-z,now")


def statuses(launcher, how, sizes=SIZES):
    loop = (
        f"for size in {' '.join(map(str, sizes))}; do {launcher} ./small $size {how}; echo $?; done"
    )
    return f"ulimit -c 0; {loop}"


def test_a_handler_that_aborts_on_a_small_stack(plain_machine, small_stack):
    plain, ours = (
        plain_machine.run(statuses(launcher, "abort"), cwd=small_stack.parent)
        for launcher in ("", f"{RUN} --try --no-symbolize")
    )
    aborts = plain.stdout.split().count(str(128 + signal.SIGABRT))
    assert ours.stdout == plain.stdout
    assert ours.stderr.count("fatal signal SIGABRT") == aborts > 10


def test_the_same_with_a_shadow_stack(machine, small_stack):
    script = statuses(f"{RUN} --no-symbolize", "abort", SIZES[1::3])
    result = machine.run(script, cwd=small_stack.parent)
    assert set(result.stdout.split()) == {str(128 + signal.SIGABRT)}


@pytest.mark.parametrize("how", ["return", "jump"])
def test_a_handler_on_a_small_stack_sees_its_own(machine, plain_machine, small_stack, how):
    script = statuses(f"{RUN} --try", how, [8192])
    assert plain_machine.run(script, cwd=small_stack.parent).stdout == "0\n"
    assert machine.run(script, cwd=small_stack.parent).stdout == "0\n"


OWN_OPTIONS = 'const char *__asan_default_options(void) { return "exitcode=7"; }'


@pytest.mark.native
@pytest.mark.parametrize(
    ("launcher", "extra"),
    [
        ("", ""),
        ("", OWN_OPTIONS),
        ("--no-inherit", OWN_OPTIONS),
        ("env ASAN_OPTIONS=exitcode=7", ""),
    ],
    ids=["plain", "own options", "not inherited", "options replaced"],
)
def test_address_sanitizer_starts_and_works(tmp_path, launcher, extra):
    source = f"{extra} int main(int count, char **v) {{ char a[2] = {{0}}; return a[count]; }}"
    run(need("gcc"), "-fsanitize=address", "-xc", "-", input=source, cwd=tmp_path)
    command = [RUN, "--try", *launcher.split(), tmp_path / "a.out"]
    run(*command)
    assert (
        "stack-buffer-overflow" in run(*command, "x", status=7 if launcher or extra else 1).stderr
    )


@pytest.mark.slow
def test_address_sanitizer_has_a_shadow_stack(machine, tmp_path):
    compile_program("run/pointer.c", tmp_path / "pointer", "-fsanitize=address")
    result = machine.run(f"{RUN} ./pointer", cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (0, "on\n", "")


def test_a_child_of_pidfd_spawn_inherits_a_blocked_signal(machine, cet_glibc, tmp_path):
    libc = cet_glibc / "lib64" / "libc.so.6"
    flags = ["-DPIDFD", libc, libc.with_name(LOADER)]
    compile_program("run/spawner.c", tmp_path / "spawner", *flags)
    preload = f"SHSTK_ENABLE=1 {cet_loader(cet_glibc)} --preload {BUILD}/libshstk.so"
    script = f"{preload} ./spawner /usr/bin/grep SigBlk /proc/self/status"
    assert machine.run(script, cwd=tmp_path).stdout == f"SigBlk:\t{1 << signal.SIGSEGV - 1:016x}\n"


def test_no_pidfd_spawn_is_found_that_glibc_lacks():
    probe = "import ctypes; print(hasattr(ctypes.CDLL(None), 'pidfd_spawn'))"
    python = ["/usr/bin/python3", "-c", probe]
    assert run(RUN, "--try", *python).stdout == run(*python).stdout

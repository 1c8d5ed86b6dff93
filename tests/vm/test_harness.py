"""The harness itself. Both kinds of machine must keep the same contract."""

import os
import signal
import subprocess

import pytest

from support.tools import ARCH, LOADER, compile_program, run
from vm.emulator import GuestDied
from vm.machine import Native


@pytest.fixture(params=["native", pytest.param("guest", marks=pytest.mark.hardware)])
def either(request):
    return Native() if request.param == "native" else request.getfixturevalue("guest")


def test_output_and_status_come_back(either, tmp_path):
    result = either.run(r"pwd; printf 'bad \377' >&2; exit 7", cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr) == (7, f"{tmp_path}\n", r"bad \xff")


@pytest.mark.parametrize(("name", "status"), [("INT", 130), ("PIPE", 141), ("KILL", 137)])
def test_signals_have_their_default_action(either, tmp_path, name, status):
    result = either.run(f"kill -{name} $$", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (status, "")


def test_the_folder_is_mirrored(either, tmp_path):
    (tmp_path / "old name").write_text("text")
    script = r"""mv 'old name' "$(printf 'new\377')"; dd of=sparse bs=1G seek=8 count=0"""
    assert either.run(script, cwd=tmp_path).returncode == 0
    assert sorted(os.listdir(bytes(tmp_path))) == [b"new\xff", b"sparse"]
    sparse = (tmp_path / "sparse").stat()
    assert (sparse.st_size, sparse.st_blocks) == (8 << 30, 0)


def test_only_changes_come_back(either, tmp_path):
    (tmp_path / "folder").mkdir()
    for name in ["untouched", "edited", "folder/moved"]:
        (tmp_path / name).write_text("old")
    with open(tmp_path / "untouched", "a") as still_open:
        either.run("printf new >edited; mv folder renamed", cwd=tmp_path)
        still_open.write("er")
    found = {path.name: path.read_text() for path in tmp_path.rglob("*") if path.is_file()}
    assert found == {"untouched": "older", "edited": "new", "moved": "old"}
    assert (tmp_path / "renamed" / "moved").exists()


def test_further_files_are_kept_current(either, tmp_path):
    (tmp_path / "job").mkdir()
    for text in ["first", "second"]:
        (tmp_path / "data").write_text(text)
        assert either.run("cat ../data", tmp_path / "job", files=[tmp_path]).stdout == text


def test_a_hanging_script_fails_alone(either, tmp_path):
    with pytest.raises(subprocess.TimeoutExpired, match="started"):
        either.run("echo star''ted; while :; do :; done", cwd=tmp_path, timeout=3)
    assert either.run("echo next", cwd=tmp_path).stdout == "next\n"


def test_the_shadow_stack_is_enforced(machine, tmp_path):
    compile_program("vm/overwrite.c", tmp_path / "overwrite")
    assert machine.run("./overwrite", cwd=tmp_path).returncode == 139
    assert (tmp_path / "core").read_bytes().startswith(b"\x7fELF")


@pytest.mark.slow
def test_the_programs_that_tests_rely_on_start(machine, gdb18, cet_glibc, tmp_path):
    script = f"""
        for gdb in gdb {gdb18}; do $gdb -batch -ex 'python import ctypes; print(1)'; done
        python3 -c 'import ctypes, threading; print(2)'
        perl -MPOSIX -e 'print "3\n"'
        lua5.4 -e 'print(4)'
        {cet_glibc}/lib64/{LOADER} --version | grep -cE 'version 2.(39|41)'
    """
    result = machine.run(script, cwd=tmp_path)
    assert result.stdout.split() == ["1", "1", "2", "3", "4", "1"], result.stderr


def test_the_plain_guest_has_two_cpus_and_no_protection(plain_guest, tmp_path):
    script = "nproc; grep -cwE 'gcs|paca' /proc/cpuinfo"
    assert plain_guest.run(script, cwd=tmp_path).stdout.split() == ["2", "0"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("starter", [[], ["prlimit", "--core=0"], ["sh", "-c", 'exec "$0"']])
def test_run_starts_a_program_of_the_architecture(tmp_path, compiler, starter):
    program = compile_program("vm/echo.c", tmp_path / "echo", compiler=compiler)
    options = {"env": {**os.environ, "WORD": "two"}, "input": "one", "cwd": tmp_path}
    result = run(*starter, program, status=-signal.SIGTERM, **options)
    assert (result.stdout, result.stderr) == (f"one two {ARCH}\n", "")


def test_settings_do_not_outlive_a_job(guest, tmp_path):
    guest.run("echo other >/proc/sys/kernel/core_pattern; setsid sleep 9999 &", cwd=tmp_path)
    result = guest.run("cat /proc/sys/kernel/core_pattern; pidof sleep", cwd=tmp_path)
    assert result.stdout == "core\n"


@pytest.mark.slow
def test_a_dead_guest_fails_alone(guest, tmp_path):
    with pytest.raises(GuestDied):
        guest.run("poweroff -f", cwd=tmp_path)
    assert guest.run("echo again", cwd=tmp_path).stdout == "again\n"

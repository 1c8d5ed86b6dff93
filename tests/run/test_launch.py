"""shstk-run as a launcher: what it passes on, what it refuses, and its exit statuses."""

import os
import shutil
import struct

import pytest

from support.tools import ARCH, BUILD, LOADER, TRIPLET, compile_program, run
from vm.machine import has_shadow_stack

RUN = BUILD / "shstk-run"
LIBRARY = (BUILD / "libshstk.so.1").resolve()


@pytest.fixture
def pointer(tmp_path):
    return compile_program("run/pointer.c", tmp_path / "pointer")


def executable(path, content):
    path.write_bytes(content)
    path.chmod(0o755)
    return path


def test_help_and_version():
    assert "Examples:" in run(RUN, "--help").stdout
    assert run(RUN, "--version").stdout.startswith("shstk-run 0.")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "no program"),
        (["--frobnicate", "true"], "unknown option --frobnicate"),
        (["--try", "-xy", "true"], "unknown option -xy"),
        (["-o"], "-o needs a value"),
        (["--check", "true", "more"], "one program"),
        (["--check=software"], "no program"),
        (["--check=firmware", "true"], "--check=firmware"),
        (["--no-report", "-o", "file", "true"], "contradict"),
        (["--try", "-o", "/no/such/folder/report", "true"], "cannot write a report"),
        (["--try", "-o", "/", "true"], "Is a directory"),
    ],
)
def test_wrong_usage(arguments, words):
    assert words in run(RUN, *arguments, status=125).stderr


def test_a_failed_write_is_an_error():
    assert "No space" in run("sh", "-c", '"$0" --check >/dev/full', RUN, status=125).stderr


@pytest.mark.native
@pytest.mark.parametrize(
    "name", ["absent", "./absent", "plain", "./plain", "./folder", "orphan", ""]
)
def test_126_and_127_are_as_for_env(tmp_path, name):
    (tmp_path / "plain").write_text("true")
    (tmp_path / "folder").mkdir()
    executable(tmp_path / "orphan", b"#!/no/such/interpreter\n")
    options = {"cwd": tmp_path, "env": {"PATH": f"/nowhere:{tmp_path}"}, "status": None}
    expected = run("/usr/bin/env", name, **options).returncode
    result = run(RUN, name, **options)
    assert result.returncode == expected in (126, 127)
    assert ("/no/such/interpreter" in result.stderr) == (name == "orphan")


def test_names_in_messages_stay_text():
    message = run(RUN, b"\x1b[2J\xff\xc2\x9b\xc3\xa9", status=127, env={"LANG": "C.UTF-8"}).stderr
    assert r"\x1b[2J\xff\xc2\x9b" + "é" in message


@pytest.mark.parametrize("flag", ["-static", "-static-pie"])
def test_a_static_program_is_refused_or_run_anyway(tmp_path, flag):
    program = compile_program("run/pointer.c", tmp_path / "static", flag)
    script = executable(tmp_path / "script", f"#! {program} argument\n".encode())
    for name in [program, script]:
        refusal = run(RUN, name, status=125)
        assert f"{program} is statically linked" in refusal.stderr
        assert "--try" in refusal.stderr
        anyway = run(RUN, "--try", name)
        assert (refusal.stdout, anyway.stdout) == ("", "off\n")
        assert "running without" in anyway.stderr


@pytest.mark.parametrize(
    ("word_size", "cpu", "words"),
    {
        "x86_64": [(1, 3, "32-bit"), (1, 62, "32-bit"), (2, 183, "kind of CPU")],
        "aarch64": [(1, 40, "32-bit"), (2, 62, "kind of CPU")],
    }[ARCH],
)
def test_other_architectures_are_refused(pointer, word_size, cpu, words):
    content = bytearray(pointer.read_bytes())
    content[4] = word_size
    struct.pack_into("<H", content, 18, cpu)
    assert words in run(RUN, executable(pointer, content), status=125).stderr


def test_a_truncated_program_never_crashes_it(pointer):
    content = pointer.read_bytes()
    for size in [4, 63, 64, 500, 800, 900, 4096, 11_800]:
        executable(pointer, content[:size])
        assert run(RUN, "--check", pointer, status=None).returncode in (0, 1, 126)


@pytest.mark.skipif(has_shadow_stack(), reason="needs a machine without a shadow stack")
def test_an_incapable_machine_is_refused(pointer):
    result = run(RUN, pointer, status=125)
    assert result.stdout == ""
    assert "no shadow stack" in result.stderr
    assert run(RUN, "--try", pointer).stdout == "off\n"


def test_the_users_preload_is_kept(tmp_path):
    library = compile_program("run/library.c", tmp_path / "user.so", "-shared", "-fPIC")
    result = run(RUN, "--try", "/usr/bin/env", env={"LD_PRELOAD": str(library)})
    assert f"LD_PRELOAD={LIBRARY}:{library}\n" in result.stdout
    assert "library ran" in result.stdout


@pytest.mark.native
def test_no_inherit_leaves_the_environment_as_it_was():
    assert run(RUN, "--try", "--no-inherit", "/usr/bin/env", env={"A": "b"}).stdout == "A=b\n"


@pytest.mark.kernel
def test_it_says_where_it_looked_for_the_runtime(tmp_path):
    alone = shutil.copy(RUN, tmp_path)
    assert f"neither {tmp_path}" in run(alone, "true", status=125).stderr


def test_the_process_is_the_programs_own(machine, tmp_path):
    script = f"""
        {RUN} sh -c 'echo $$ "$0" "$1"; exit 42' --check '-o x' & wait $!; echo $? $!
        {RUN} -- sh -c 'kill -TERM $$'; echo $?
        {RUN} env | grep -c GLIBC_TUNABLES
    """
    inside, outside, killed, tunables = machine.run(script, cwd=tmp_path).stdout.splitlines()
    status, pid = outside.split()
    assert (inside, status, killed, tunables) == (f"{pid} --check -o x", "42", "143", "0")


def test_who_gets_a_shadow_stack(machine, tmp_path, pointer):
    executable(tmp_path / "bare-script", b"./pointer\n")
    spaced = tmp_path / "with space"
    spaced.mkdir()
    for path in [RUN, LIBRARY]:
        shutil.copy(path, spaced)
    os.symlink(spaced / "shstk-run", tmp_path / "link")
    cases = {
        "./pointer": "off",
        f"{RUN} ./pointer": "on",
        f"{RUN} {RUN} ./pointer": "on",
        f"{RUN} ./bare-script": "on",
        f"{RUN} /usr/lib/{TRIPLET}/{LOADER} ./pointer": "on",
        f"{RUN} --no-inherit ./pointer": "on",
        f"{RUN} --no-inherit sh -c ./pointer": "off",
        "./link sh -c ./pointer": "on",
    }
    result = machine.run("\n".join(cases), cwd=tmp_path)
    assert (result.stdout.split(), result.stderr) == (list(cases.values()), "")


def test_report_options(machine, tmp_path):
    compile_program("run/crash.c", tmp_path / "crash")
    script = f"""
        ulimit -c 0
        ({RUN} --no-symbolize ./crash) 2>raw
        ({RUN} --no-report ./crash) 2>none
        {RUN} -o report.%p ./crash 2>elsewhere & wait $!; echo $? $!
    """
    status, pid = machine.run(script, cwd=tmp_path).stdout.split()
    text = {path.name: path.read_text(errors="replace") for path in tmp_path.iterdir()}
    assert status == {"x86_64": "132", "aarch64": "133"}[ARCH]
    assert "{{{bt:" in text["raw"]
    assert "crash.c" not in text["raw"]
    assert "crash.c" in text[f"report.{pid}"]
    assert "{{{" not in text["none"] + text["elsewhere"]


def test_a_program_that_gains_privileges_is_refused(guest, tmp_path, pointer):
    script = f"""
        for mode in 4755 2755; do
            cp pointer raised; chown nobody:nogroup raised; chmod $mode raised
            {RUN} ./raised; echo $?
        done
        chown root:root raised; chmod 6755 raised; {RUN} ./raised
    """
    result = guest.run(script, cwd=tmp_path)
    assert result.stdout.split() == ["125", "125", "on"]
    assert "set-user-ID" in result.stderr
    assert "set-group-ID" in result.stderr

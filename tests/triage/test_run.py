"""shstk-bt --run, with --watch and with --inputs."""

import json
import os
import pty
import re
import select
import signal
import subprocess
from pathlib import Path

import pytest

import shstk
from support.native_cores import kernel_leaves_cores
from support.runtime import compile_soft
from support.tools import ARCH, BUILD, CROSS, compile_program, line_of, missing, run

SOURCE = "triage/endings.c"
FLAGS = ("-fno-stack-protector", "-U_FORTIFY_SOURCE", "-pthread")
BT = BUILD / "shstk-bt"
BUILDS = {
    "plain": lambda path: compile_program(SOURCE, path, "-O2", *FLAGS),
    "soft": lambda path: compile_soft(SOURCE, path, "-O2", *FLAGS),
    "canary": lambda path: compile_program(
        SOURCE, path, "-O2", *FLAGS, "-fstack-protector-strong", compiler="clang"
    ),
}
LINES = {"copy": "memcpy", "tail": "memcpy", "read": "read", "readv": "readv"}
LINES |= {"repeat": None} if ARCH == "x86_64" else {}
SMASHES = ["store", "twice", "lent", "worker", "busy", *LINES]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("endings")
    return lambda build: (
        folder / build if (folder / build).exists() else BUILDS[build](folder / build)
    )


@pytest.fixture
def shell(plain_machine, tmp_path, programs):
    """Runs a script where ptrace works, with $bt and $program set."""

    def run_script(script, build="plain", machine=plain_machine):
        program = programs(build)
        script = f"bt={BT} program={program}\n{script}"
        return machine.run(script, cwd=tmp_path, files=[program.parent])

    return run_script


def essence(report):
    """All that does not depend on where things were mapped."""
    thread = report["threads"][0]
    frames = [(each["function"], each["line"], each["source"]) for each in thread["frames"]]
    check, cause = thread["check"], report.get("cause") or thread.get("cause") or {}
    return (
        (
            report["signal"]["name"],
            report["signal"]["code"],
            report["signature"],
            cause.get("kind"),
        ),
        (frames, thread["complete"], (thread["shadow_stack"] or {}).get("kind")),
        (check["verdict"], (check["suspect"] or {}).get("variable"), len(report["threads"])),
    )


def compare_with_cores(shell, folder, scenes, launcher="", **options):
    result = shell(
        f"""ulimit -c unlimited
        for scene in {" ".join(scenes)}; do
          $bt --json --check --run {launcher} $program $scene >$scene.run; echo $? >$scene.status
          ls core*
          {launcher} $program $scene >/dev/null
          $bt --json --check core >$scene.dumped; echo $? >>$scene.status
          rm core
        done 2>/dev/null""",
        **options,
    )
    assert result.stdout == "", "a core was left"
    reports = {}
    for scene in scenes:
        reports[scene] = json.loads((folder / f"{scene}.run").read_text())
        assert essence(reports[scene]) == essence(
            json.loads((folder / f"{scene}.dumped").read_text())
        )
        assert len(set((folder / f"{scene}.status").read_text().split())) == 1
    return reports


@pytest.mark.parametrize("build", BUILDS)
def test_the_report_is_that_of_the_core(shell, build, tmp_path):
    if not CROSS and not kernel_leaves_cores():
        missing("a kernel that leaves cores in the current folder")
    scenes = ["fault", "abort", "reraise", "return", "thread", "exec", "child", "store"]
    reports = compare_with_cores(shell, tmp_path, scenes, build=build)
    assert len(reports["thread"]["threads"]) == 5
    assert reports["store"]["signature"].startswith("stack-smash")


def test_with_a_hardware_shadow_stack(shell, machine, tmp_path):
    launcher = BUILD / "shstk-run"
    reports = compare_with_cores(shell, tmp_path, ["thread", "store"], launcher, machine=machine)
    assert reports["store"]["threads"][0]["shadow_stack"]["kind"] == "hardware"
    assert reports["store"]["threads"][0]["complete"]
    watched = shell(f"$bt --json --watch --run {launcher} $program copy", machine=machine)
    assert_observed(watched.stdout, "copy")


def test_a_wrapper_script_and_no_cores(shell, tmp_path):
    (tmp_path / "wrapper").write_text('"$@" | cat\necho "it went on"\n')
    result = shell("chmod +x wrapper; ulimit -c 0; $bt --json --run ./wrapper $program orphan")
    assert json.loads(result.stdout)["signature"].startswith("bad-access in fault")
    assert "it went on" not in result.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("--run $program survive", "did not crash, but exited with status 7"),
        ("--run $program terminate", "killed by SIGTERM"),
        ("--timeout 0.2 --run $program hang", "within its time limit of 0.2 s"),
        ("--run ./absent", "./absent: cannot run it: No such file"),
        ("--run /", "/: cannot run it: Permission denied"),
        ("--group --inputs /etc --run ./absent", "./absent: cannot run it: No such file"),
    ],
)
def test_no_crash(shell, command, message):
    result = shell(f"$bt {command}")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.count(message) == 1


@pytest.mark.native
@pytest.mark.parametrize(
    "words",
    ["--run", "--run --json true", "core --run true", "--watch core", "--inputs . --run true"],
)
def test_wrong_usage(words):
    assert "see shstk-bt --help" in run(BT, *words.split(), status=64).stderr


def has_ended(pid):
    try:
        descriptor = os.pidfd_open(pid)
    except ProcessLookupError:
        return True
    with open(descriptor) as process:
        return bool(select.select([process], [], [], 60)[0])


@pytest.mark.native
def test_no_process_is_left(programs):
    script = f"({programs('plain')} hang &) | grep -m1 ready"
    result = run(BT, "--run", "sh", "-c", script, status=2)
    assert "the processes that it left have been killed" in result.stderr
    assert has_ended(int(re.search(r"ready (\d+)", result.stderr)[1]))
    with subprocess.Popen([BT, "--run", programs("plain"), "hang"], stderr=subprocess.PIPE) as bt:
        pid = int(next(line for line in bt.stderr if b"ready" in line).split()[1])
        bt.kill()
    assert has_ended(pid)


def read_until(terminal, pattern):
    shown = ""
    while not (match := re.search(pattern, shown)):
        assert select.select([terminal], [], [], 60)[0], shown
        shown += os.read(terminal, 4096).decode()
    return match


@pytest.mark.native
def test_job_control_and_the_terminals_keys(programs):
    command = f"{BT} --color never --run {programs('plain')} -\nhang\n".encode()
    pid, terminal = pty.fork()
    if not pid:
        for number in signal.SIGINT, signal.SIGQUIT:  # A background job inherits them ignored.
            signal.signal(number, signal.SIG_DFL)
        os.execve("/bin/sh", ["sh", "-i"], {"PS1": "prompt> "})
    try:
        for key, outcome in (b"\x03", "status=130"), (b"\x1c", r"(?s)SIGQUIT.* in hang .*status=1"):
            os.write(terminal, command)
            program = read_until(terminal, r"ready (\d+)\s")[1]
            os.write(terminal, b"\x1a")
            read_until(terminal, r"(?s)Stopped.*prompt> ")
            assert "State:\tt" in Path(f"/proc/{program}/status").read_text()
            os.write(terminal, b"fg\n")
            while "State:\tS" not in Path(f"/proc/{program}/status").read_text():
                os.sched_yield()
            os.write(terminal, key)
            os.write(terminal, b"echo status=$?\n")
            read_until(terminal, outcome)
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(terminal)


@pytest.mark.native
def test_a_sanitizer_aborts_and_seeks_no_leaks(tmp_path):
    program = compile_program(SOURCE, tmp_path / "asan", "-O1", "-fsanitize=address", "-pthread")
    report = json.loads(run(BT, "--json", "--run", program, "store", status=1).stdout)
    assert "scribble" in [frame["function"] for frame in report["threads"][0]["frames"]]
    assert "exited with status 0" in run(BT, "--run", program, "leak", status=2).stderr


def assert_observed(output, scene):
    report = json.loads(output)
    assert not [warning for warning in report["warnings"] if "not observed" in warning]
    (writer,) = report["threads"][0]["check"]["writers"]
    assert writer["observed"], scene
    assert writer["line"] == line_of(SOURCE, scene if scene in LINES else "store"), scene
    assert writer["callee"] == LINES.get(scene), scene
    assert scene == "lent" or "hold" in [caller["function"] for caller in writer["callers"]], scene


@pytest.mark.parametrize("build", BUILDS)
def test_the_exact_write(shell, build, tmp_path):
    (tmp_path / "input").write_text("I" * 400)
    shell(
        f"""for scene in {" ".join(SMASHES)}; do
          $bt --json --watch --run $program $scene <input >$scene.json
        done""",
        build,
    )
    for scene in SMASHES:
        if (build, scene) == ("canary", "tail"):
            continue  # Clang's DWARF does not list a tail call of memcpy.
        assert_observed((tmp_path / f"{scene}.json").read_text(), scene)


@pytest.mark.native
@pytest.mark.parametrize("scene", ["store", "worker"])
def test_the_exact_write_where_addresses_stay_random(shell, scene):
    result = shell(f"$bt --json --watch --run setarch {ARCH} $program {scene}", "soft")
    assert_observed(result.stdout, scene)


def test_an_endless_pipe_is_replayed_and_the_output_shown_once(shell):
    result = shell("yes copy | $bt --json --watch --run $program -", "soft")
    assert_observed(result.stdout, "copy")
    assert result.stderr.count("the program's output") == 1


def test_why_a_write_was_not_observed(shell):
    assert "nothing to watch" in shell("$bt --watch --run $program fault").stderr
    result = shell('$bt --watch --run sh -c "mkdir once && exec $program store"')
    assert "not observed: when the program was run again, it did not crash" in result.stderr
    assert "Signature: stack-smash" in result.stdout


@pytest.fixture
def inputs(tmp_path):
    folder = tmp_path / "crashes"
    folder.mkdir()
    names = {"id:0,sig:11": "fault", "-a b'$(c)": "fault", "@@": "store", "z": "fine"}
    for name, scene in (names | {"t": "terminate"}).items():
        (folder / name).write_text(scene)
    (folder / ".state").mkdir()
    (folder / ".state" / "z").touch()
    (folder / "README.txt").write_text("Command line used to find this crash:\n")
    return folder


@pytest.mark.parametrize("arguments", ["-", "-f @@"])
def test_inputs(shell, inputs, arguments):
    command = f"--timeout 0 --group --inputs crashes --run $program {arguments}"
    result = shell(f"$bt --json -j3 {command}", "soft")
    found = json.loads(result.stdout)
    assert (result.returncode, result.stderr, found["failures"]) == (0, "", [])
    assert [(each["signature"].split()[0], each["cores"]) for each in found["groups"]] == [
        ("bad-access", ["crashes/-a b'$(c)", "crashes/id:0,sig:11"]),
        ("stack-smash", ["crashes/@@"]),
    ]
    assert [tuple(each.values()) for each in found["uncrashed"]] == [
        ("crashes/t", "killed", signal.SIGTERM),
        ("crashes/z", "exited", 0),
    ]
    text = shell(f"$bt {command}", "soft").stdout
    assert text.startswith("3 inputs in 2 groups; 2 did not crash.\n")
    assert "      1  exited: crashes/z\n" in text


def test_inputs_that_hang(shell, tmp_path):
    script = "mkdir hangs; echo hang >hangs/1; echo hang >hangs/2"
    result = shell(f"{script}; $bt --json --timeout 0.2 --group --inputs hangs --run $program -")
    assert [each["ending"] for each in json.loads(result.stdout)["uncrashed"]] == ["timed-out"] * 2
    assert result.returncode == 2
    assert "no input made the program crash" in result.stderr


@pytest.mark.native
def test_from_python(programs, inputs):
    program = programs("soft")
    snapshot = shstk.run([program, "-f", "@@"], input=inputs / "@@", watch=True, isolate=True)
    (writer,) = snapshot.threads[0].check.writers
    assert (writer.observed, writer.line) == (True, line_of(SOURCE, "store"))
    with pytest.raises(shstk.NoCrashError) as raised:
        shstk.run([program, "survive"], isolate=True)
    assert (raised.value.ending, raised.value.status) == ("exited", 7)
    groups = shstk.group_inputs([inputs], [program, "-"])
    assert [group.count for group in groups.groups] == [2, 1]
    assert [each.ending for each in groups.uncrashed] == ["killed", "exited"]

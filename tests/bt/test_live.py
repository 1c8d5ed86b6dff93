"""shstk-bt -p. A software shadow stack lets most of this run on the machine's own cores."""

import os
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from support.processes import IN_GUEST, running, status_of, wait_for_state
from support.runtime import compile_linked, compile_soft
from support.tools import compile_program, missing, need, run
from support.traces import SHSTK_BT, functions, parse_report, refusal, trace


@pytest.fixture(scope="module")
def living(tmp_path_factory):
    return compile_soft("bt/living.c", tmp_path_factory.mktemp("live") / "living", "-O2")


def named(thread, *names):
    return [name for name in functions(thread["frames"]) if name in names]


@pytest.mark.native
def test_deep_stacks_that_share_a_mapping(tmp_path):
    program = compile_program("causes/shared_stacks.c", tmp_path / "program", "-O2")
    with running(program) as child:
        _, *threads = trace("-p", str(child.pid))["threads"]
    assert [named(thread, "descend", "start") for thread in threads] == [
        ["descend"] * 80 + ["start"]
    ] * 3


def test_every_thread_with_a_hardware_shadow_stack(machine, tmp_path):
    compile_linked("bt/living.c", tmp_path / "living", "-O2", "-DHARDWARE")
    script = IN_GUEST + "".join(
        f"start ./living {mode}; {SHSTK_BT} --json -p $pid >{mode}.json; echo $?; finish\n"
        for mode in ("3", "handler", "smashed")
    )
    assert machine.run(script, cwd=tmp_path).stdout == "0\nended 0\n" * 3
    many, handler, smashed = (
        parse_report((tmp_path / f"{mode}.json").read_text())
        for mode in ("3", "handler", "smashed")
    )
    assert many["signal"] is None
    assert {thread["shadow_stack"]["kind"] for thread in many["threads"]} == {"hardware"}
    names = ("wait_for_input", "main", "idle", "idler", "wait_in_handler", "smashed")
    chains = [named(thread, *names) for thread in many["threads"]]
    assert chains == [["wait_for_input", "main"], *[["idle", "idler"]] * 3]
    assert named(handler["threads"][0], *names) == ["wait_for_input", "wait_in_handler", "main"]
    assert handler["threads"][0]["check"]["verdict"] == "intact"
    assert named(smashed["threads"][0], *names) == ["wait_for_input", "smashed", "main"]
    assert smashed["threads"][0]["check"]["suspect"]["variable"] == "buffer"


@pytest.mark.native
def test_every_thread_with_a_software_shadow_stack(living):
    with running(living, "40") as child:
        threads = trace("-p", str(child.pid), status=0)["threads"]
        assert threads[0]["tid"] == child.pid
        assert [named(thread, "idle", "idler") for thread in threads[1:]] == [
            ["idle", "idler"]
        ] * 40
        last = str(threads[-1]["tid"])
        assert [t["tid"] for t in trace("-p", str(child.pid), "-t", last)["threads"]] == [int(last)]
        assert status_of(child.pid, "TracerPid") == "0"


@pytest.mark.native
def test_a_handler_on_an_alternate_stack(living):
    with running(living, "handler") as child:
        (thread,) = trace("-p", str(child.pid), status=0)["threads"]
    assert "signal-context" in [frame["source"] for frame in thread["frames"]]
    assert thread["check"]["verdict"] == "intact"


@pytest.mark.native
def test_damage(living):
    with running(living, "smashed") as child:
        (thread,) = trace("--check", "-p", str(child.pid), status=3)["threads"]
    assert thread["check"]["suspect"]["variable"] == "buffer"


@pytest.mark.native
def test_threads_that_start_and_end_meanwhile(living):
    with running(living, "churn") as child:
        for _ in range(15):
            threads = trace("-p", str(child.pid))["threads"]
            assert sum(named(thread, "spawner") == ["spawner"] for thread in threads) <= 2
            assert named(threads[0], "main") == ["main"]
            assert "damaged" not in [thread["check"]["verdict"] for thread in threads]


@pytest.mark.native
def test_a_process_whose_first_thread_has_ended(living):
    with running(living, "leaderless") as child:
        wait_for_state(child.pid, "Z")
        (thread,) = trace("-p", str(child.pid), status=0)["threads"]
    assert named(thread, "reader") == ["reader"]


@pytest.mark.native
def test_a_thread_that_will_not_stop(living):
    with running(living, "stuck") as child:
        wait_for_state(child.pid, "D")
        (thread,) = trace("-p", str(child.pid), status=1)["threads"]
        assert status_of(child.pid, "TracerPid") == "0"
    assert thread["frames"] == []
    assert "uninterruptible" in thread["incomplete_reason"]


@pytest.mark.native
def test_a_stopped_process_stays_stopped(living):
    with running(living, "2") as child:
        child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, child.pid, os.WSTOPPED)
        assert len(trace("-p", str(child.pid), status=0)["threads"]) == 3
        wait_for_state(child.pid, "T")
        assert os.waitid(os.P_PID, child.pid, os.WCONTINUED | os.WNOHANG) is None
        child.send_signal(signal.SIGCONT)


def kill_at_first_detach(pid, folder):
    """Run shstk-bt, and kill it while it holds the process."""
    shim = folder / "shim.so"
    if not shim.exists():
        compile_program("bt/die_at_detach.c", shim, "-shared", "-fPIC")
    environment = {
        **os.environ,
        "LD_PRELOAD": str(shim),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    run(SHSTK_BT, "-p", str(pid), env=environment, status=-signal.SIGKILL)


@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.native
def test_no_signal_is_lost(living, killed, tmp_path):
    sent, done = 0, threading.Event()

    def send(pid):
        nonlocal sent
        while not done.is_set():
            if int(status_of(pid, "SigQ").partition("/")[0]) < 500:  # Past the limit, they merge.
                for _ in range(100):
                    os.kill(pid, signal.SIGRTMIN)
                sent += 100

    with running(living) as child:
        sender = threading.Thread(target=send, args=(child.pid,))
        sender.start()
        try:
            for _ in range(25):
                if killed:
                    kill_at_first_detach(child.pid, tmp_path)
                else:
                    run(SHSTK_BT, "-n1", "-p", str(child.pid), status=None)
        finally:
            done.set()
            sender.join()
    assert int(child.last_words) == sent > 0


@pytest.mark.native
def test_a_stopped_process_stays_stopped_if_we_are_killed(living, tmp_path):
    with running(living, "2") as child:
        child.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, child.pid, os.WSTOPPED)
        kill_at_first_detach(child.pid, tmp_path)
        wait_for_state(child.pid, "T")
        child.send_signal(signal.SIGCONT)


@pytest.mark.native
def test_a_deleted_program(living, tmp_path):
    copy = shutil.copy(living, tmp_path / "gone")
    with running(copy) as child:
        os.unlink(copy)
        (thread,) = trace("-p", str(child.pid), status=0)["threads"]
    assert named(thread, "wait_for_input", "main") == ["wait_for_input", "main"]


@pytest.mark.native
def test_other_mount_and_pid_namespaces(living, tmp_path):
    unshare = [need("unshare"), "--map-root-user", "--mount", "--pid", "--fork", "--kill-child"]
    if run(*unshare, "true", status=None).returncode:
        missing("user namespaces")
    script = f'mount -t tmpfs none "$0" && cp {living} "$0/inside" && exec "$0/inside"'
    with running(*unshare, "sh", "-c", script, tmp_path) as child:
        inner = Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().strip()
        report = trace("-p", inner, status=0)
    assert report["executable"] == f"{tmp_path}/inside"
    assert named(report["threads"][0], "wait_for_input", "main") == ["wait_for_input", "main"]


@pytest.mark.native
def test_refusals(living):
    assert "no such process" in refusal("-p", str(2**22 + 1))
    with running(living) as child:
        command = [need("strace"), "-o", os.devnull, "-p", str(child.pid)]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as tracer:
            assert b"attached" in tracer.stderr.readline()
            message = refusal("-p", str(child.pid))
            tracer.terminate()
    assert f"another tracer, process {tracer.pid}" in message


def test_refusals_that_need_other_users_and_settings(guest, tmp_path):
    compile_linked("bt/living.c", tmp_path / "living", "-O2", "-static")
    script = f"""{IN_GUEST}
        chmod a+rx . ..; cp living /tmp/; cp {SHSTK_BT} /tmp/
        nobody='setpriv --reuid=nobody --regid=65534 --clear-groups'
        start /tmp/living; $nobody /tmp/shstk-bt -p $pid 2>&1; finish
        echo 1 >/proc/sys/kernel/yama/ptrace_scope
        start env NO_PTRACER=1 $nobody /tmp/living; $nobody /tmp/shstk-bt -p $pid 2>&1; finish"""
    other_user, ended, scope, ended_too = guest.run(script, cwd=tmp_path).stdout.splitlines()
    assert "another user (UID 0)" in other_user
    assert "ptrace_scope is 1" in scope
    assert ended == ended_too == "ended 0"

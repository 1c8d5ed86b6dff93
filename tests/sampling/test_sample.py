"""shstk-bt --sample. No test counts on a speed: each samples until it has seen enough."""

import json
import os
import pty
import re
import signal
import subprocess

import pytest

from support.processes import IN_GUEST, running, status_of, wait_for_state
from support.runtime import compile_linked, compile_soft
from support.tools import BUILD, compile_program, need, run
from support.traces import SHSTK_BT, refusal

FLAGS = ("-O2", "-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
native = pytest.mark.native


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("busy")
    return compile_soft("sampling/busy.c", folder / "busy", *FLAGS)


def command(pid, *options, seconds=0.5):
    return [SHSTK_BT, "-p", str(pid), f"--sample={seconds}", "--rate=1000", *options]


def sample(pid, *options, least=200, within=(), status=None):
    """The first report, of ever longer runs, that has enough samples within those calls."""
    for seconds in (0.4, 1.5, 6, 25):
        shown = run(*command(pid, "--json", *options, seconds=seconds), status=status).stdout
        if count(report := json.loads(shown), *within) >= least:
            assert sum(stack["samples"] for stack in report["stacks"]) == report["samples"]
            return report
    raise AssertionError(report)


def count(report, *calls):
    """The samples whose stacks have these calls in a row, innermost first."""
    wanted = " ".join(["", *calls, ""])
    stacks = [each for each in report["stacks"] if wanted in f" {' '.join(each['functions'])} "]
    return sum(stack["samples"] for stack in stacks)


def share(report, *calls):
    return count(report, *calls) / report["samples"]


def assert_audit_of_work(report):
    assert (report["partial"], report["compare"]["judged"]) == (0, report["samples"])
    careless, careful = (share(report, "spin", name, "work") for name in ("careless", "careful"))
    assert 0.05 < careless < careful
    assert careless + careful > 0.9
    pointers, rules = (report["compare"][key] for key in ("frame_pointers", "unwind_rules"))
    assert rules["wrong"] == 0
    assert pointers["wrong"] == sum(each["samples"] for each in pointers["functions"])
    assert pointers["modules"][0]["module"].endswith("/busy")
    return pointers, careless


def test_an_audit_on_each_kind_of_shadow_stack(machine, tmp_path):
    flags = ["-O0", *FLAGS[1:]]
    compile_linked("sampling/busy.c", tmp_path / "hardware-busy", *flags, "-DHARDWARE")
    compile_soft("sampling/busy.c", tmp_path / "software-busy", *flags)
    script = IN_GUEST + "".join(
        f"""mkdir {kind}; mv {kind}-busy {kind}/busy; start {kind}/busy work
        for seconds in 0.3 2 10; do
          {BUILD}/shstk-bt --json --compare -p $pid --sample $seconds --rate 500 >{kind}.json
          grep -Eq '^  "samples": [0-9]{{3}}' {kind}.json && break
        done; finish\n"""
        for kind in ("hardware", "software")
    )
    assert machine.run(script, cwd=tmp_path).stdout == "ended 0\n" * 2
    for kind in ("hardware", "software"):
        report = json.loads((tmp_path / f"{kind}.json").read_text())
        pointers, careless = assert_audit_of_work(report)
        worst = pointers["functions"][0]
        assert (worst["function"], worst["reason"]) == ("careless", "no-frame-pointer")
        assert worst["remedy"] == "rebuild with -fno-omit-frame-pointer"
        assert worst["percent"] == pytest.approx(100 * careless, abs=3)


@native
def test_the_threshold_and_the_text(busy):
    with running(busy, "work") as child:
        assert_audit_of_work(sample(child.pid, "--compare", "--fail-above=100", status=0))
        failed = run(*command(child.pid, "--compare", "--fail-above=1"), status=3)
        hottest = run(*command(child.pid, "-n3")).stdout
    assert "which is above 1%" in failed.stderr
    assert re.search(r"frame-pointer walk is wrong in \d+ of \d+ whole samples", failed.stdout)
    assert re.search(r"\nRemedies:\n  \(a\) rebuild with -fno-omit-frame-pointer", failed.stdout)
    assert re.search(r"%  spin\n +careful\n +work\n +\.\.\. \d more\n", hottest)


@native
def test_folded_stacks_keep_names_as_text(busy, tmp_path):
    odd = tmp_path / "busy"
    run(need("objcopy"), "-g", "--redefine-sym", "careful=a;b\x1b[2J\nc 12", busy, odd)
    with running(odd, "work") as child:
        true = run(*command(child.pid, "--folded"))
        walked = run(*command(child.pid, "--folded=frame-pointers"))
    counts = dict(line.rsplit(" ", 1) for line in true.stdout.splitlines())
    assert f"\n{sum(map(int, counts.values()))} samples in " in true.stderr
    assert any(stack.endswith(";work;a:b\\x1b[2J\\x0ac_12;spin") for stack in counts)
    assert ";work;careless;spin " in true.stdout
    assert ";work;careless;spin " not in walked.stdout


@native
def test_threads_that_come_and_go(busy):
    with running(busy, "churn") as child:
        # On a busy machine, most samples are of new threads that still wait for a CPU.
        report = sample(child.pid, least=50, within=["brief"])
        assert count(report, "spin", "careful", "brief") == count(report, "spin") > 0
    with running(busy, "crowd") as child:
        report = sample(child.pid, status=0)
        assert report["samples"] > report["ticks"]
        tid = sorted(os.listdir(f"/proc/{child.pid}/task"), key=int)[1]
        report = sample(child.pid, "-t", tid, least=20)
        assert report["samples"] <= report["ticks"]


@native
def test_libraries_that_take_turns_at_one_address(busy, tmp_path):
    plugins = [
        compile_program("sampling/plugin.c", tmp_path / name, "-shared", "-fPIC", f"-DNAME={name}")
        for name in ("first", "other")
    ]
    with running(busy, "plugins", *plugins) as child:
        report = sample(child.pid)
    right = [("first", "call_plugin", "use_first"), ("other", "call_plugin", "use_second")]
    assert min(share(report, "spin", *calls) for calls in right) > 0.1
    # A library that came in the instant before a sample is not known yet, and that is said.
    honest = [*right, ("[missing frames]", "call_plugin")]
    assert share(report, "spin") == pytest.approx(
        sum(share(report, "spin", *each) for each in honest)
    )


def start_sampler(pid, *options, **streams):
    """Returns once it is attached."""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True, **streams}
    sampler = subprocess.Popen(command(pid, "--json", *options, seconds=600), **streams)
    while tracers(pid) == {"0"}:
        assert sampler.poll() is None
    return sampler


def tracers(pid):
    try:
        return {status_of(tid, "TracerPid") for tid in os.listdir(f"/proc/{pid}/task")}
    except (FileNotFoundError, ProcessLookupError):
        return {"0"}


def finish(sampler):
    return json.loads(sampler.communicate(timeout=60)[0])


def wait_for_signals(pid):
    while int(status_of(pid, "ShdPnd"), 16):
        os.sched_yield()


@native
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_signal_is_lost_however_it_ends(busy, ending):
    with running(busy, "work") as child:
        for _ in range(5):
            sampler = start_sampler(child.pid)
            for number in range(400):
                os.kill(child.pid, signal.SIGRTMIN)
                if number == 200:
                    wait_for_signals(child.pid)
                if number == 300:
                    sampler.send_signal(ending)
            shown = sampler.communicate(timeout=60)[0]
            assert ending == signal.SIGKILL or json.loads(shown)["interrupted"]
            assert tracers(child.pid) == {"0"}
        wait_for_signals(child.pid)
        sample(child.pid, least=10)
    assert child.last_words == "2000 0\n"


@native
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_process_that_is_stopped_meanwhile_stays_so(busy, ending):
    with running(busy, "work") as child:
        sampler = start_sampler(child.pid)
        child.send_signal(signal.SIGSTOP)
        assert os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1])
        sampler.send_signal(ending)
        sampler.communicate(timeout=60)
        for tid in os.listdir(f"/proc/{child.pid}/task"):
            wait_for_state(tid, "T")
        child.send_signal(signal.SIGCONT)


@native
def test_the_programs_end_gives_the_result_so_far(busy):
    with running(busy, "work") as child:
        sampler = start_sampler(child.pid)
    report = finish(sampler)
    assert (report["process_ended"], report["interrupted"]) == (True, False)
    assert report["samples"] + report["lost_samples"] > 0


@native
def test_it_follows_an_exec_by_another_thread(busy, tmp_path):
    other = tmp_path / "other"
    run(need("objcopy"), "-g", "--redefine-sym", "work=after_exec", busy, other)
    with running(busy, "exec", other) as child:
        sampler = start_sampler(child.pid)
        while status_of(child.pid, "Name") != "other" or status_of(child.pid, "Threads") != "3":
            os.sched_yield()
        worker = sorted(os.listdir(f"/proc/{child.pid}/task"), key=int)[1]
        while int(status_of(worker, "voluntary_ctxt_switches")) < 20:
            assert sampler.poll() is None
    assert share(finish(sampler), "careful", "after_exec") > 0


@native
def test_no_wait_is_made_to_fail(busy):
    with running(busy, "poll") as child:
        assert share(sample(child.pid, "--rate=20000", least=500), "epoll_wait") > 0
    assert child.last_words == "0 0\n"


@native
def test_progress_on_a_terminal(busy):
    ours, theirs = pty.openpty()
    with running(busy, "work") as child:
        sampler = start_sampler(child.pid, stderr=theirs)
        drawn = b""
        while not re.search(rb"\rSampling \[ +\] +0%, \d+ samples", drawn):
            drawn += os.read(ours, 4096)
    assert finish(sampler)["samples"] > 0
    os.close(ours)
    os.close(theirs)


@native
def test_what_cannot_be_sampled_or_judged(busy, tmp_path):
    plain = compile_linked("sampling/busy.c", tmp_path / "plain", *FLAGS)
    with running(plain, "work") as child:
        report = sample(child.pid, least=20, status=1)
        assert report["partial"] == report["partial_reasons"][0]["samples"] == report["samples"]
        assert share(report, "[no shadow stack]") == 1
        assert "shstk-cc" in run(*command(child.pid, "--compare", seconds=0.1), status=2).stderr
        with subprocess.Popen([need("strace"), "-o/dev/null", "-qq", f"-p{child.pid}"]) as other:
            while status_of(child.pid, "TracerPid") == "0":
                assert other.poll() is None
            refused = run(*command(child.pid), status=None)
            other.terminate()
        assert (refused.returncode, "another tracer" in refused.stderr) == (2, True)
    with running(busy, "idle") as child:
        for tid in os.listdir(f"/proc/{child.pid}/task"):
            wait_for_state(tid, "S")
        assert (
            "no thread of it was running" in run(*command(child.pid, seconds=0.1), status=2).stderr
        )
        assert "has no thread 1" in refusal(*command(child.pid, "-t1")[1:])
    assert "no such process" in refusal(*command(child.pid)[1:])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--sample=1 core", "needs a running process"),
        ("-p1 --sample=nan", "takes a number"),
        ("-p1 --sample=1 --rate=0", "takes a number"),
        ("-p1 --folded", "need --sample"),
        ("-p1 --sample=1 --folded --json", "not both"),
        ("-p1 --sample=1 --folded=false", "frame-pointers or"),
        ("-p1 --sample=1 --fail-above=5", "needs --compare"),
    ],
)
def test_wrong_usage(arguments, said):
    assert said in refusal(*arguments.split(), status=64)

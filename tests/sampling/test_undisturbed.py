"""Neither sampling nor one look with -p makes a system call fail or return early."""

import json
import re

import pytest

from support.compilers import SHSTK_CC
from support.processes import IN_GUEST
from support.tools import ARCH, BUILD, compile_program, missing

BT = BUILD / "shstk-bt"
# It samples for ever longer, until it has taken enough samples or lost a hundred. On AArch64 a
# thread that is nearly always in the kernel gives few.
ENOUGH = "[2-9]|[0-9]{2}" if ARCH == "aarch64" else "[4-9][0-9]|[0-9]{3}"
SAMPLE = f"""
    sample() {{
      name=$1; shift
      for seconds in 0.4 1.5 6 25; do
        "$@" {BT} --json -p $pid --sample $seconds --rate 1000 >$name.json 2>$name.errors
        grep -Eq '^  "(samples": ({ENOUGH})|lost_samples": [0-9]{{3}})' $name.json && break
      done
    }}
"""
TRANSFERS = ["write_pipe", "compute_and_write", "receive_all", "receive_batch"]


@pytest.fixture
def folder(tmp_path):
    compile_program("sampling/calls.c", tmp_path / "calls", "-O2", launcher=SHSTK_CC)
    return tmp_path


def sample_scenes(machine, folder, scenes, program="", sampler="", before=""):
    """Each scene's report. None of its calls may have been disturbed."""
    script = IN_GUEST + SAMPLE + before
    for index, scene in enumerate(scenes):
        script += f"start {program} ./calls {scene}; sample {index} {sampler}\n"
        script += "exec 3>&-; cat <&4; finish\n"
    # While a breakpoint is set, Bochs walks the page tables for each byte that the kernel copies.
    shown = machine.run(script, cwd=folder, timeout=1500).stdout
    reports = [json.loads((folder / f"{n}.json").read_text()) for n in range(len(scenes))]
    if not sampler and "perf events are not" in str(reports[0]["warnings"]):
        missing("permission to use perf events")
    assert re.fullmatch(rf"([1-9]\d* 0\nended 0\n){{{len(scenes)}}}", shown), shown
    return dict(zip(scenes, reports, strict=True))


def share(report, function):
    stacks = [each for each in report["stacks"] if function in each["functions"]]
    return sum(each["samples"] for each in stacks) / report["samples"]


def test_no_call_is_disturbed_and_each_gets_its_time(plain_machine, folder):
    scenes = [*TRANSFERS, "get_random", "wait_briefly", "write_pipe in_thread"]
    reports = sample_scenes(plain_machine, folder, scenes)
    assert [report["partial"] for report in reports.values()] == [0] * len(scenes)
    assert share(reports["compute_and_write"], "compute") > 0.05
    assert all(report["samples"] for report in reports.values())
    if ARCH == "aarch64":
        assert "time in the kernel is counted" in reports["get_random"]["warnings"][0]
        return
    if reports["get_random"]["warnings"]:
        missing("permission to sample the kernel with perf events")
    assert share(reports["compute_and_write"], "write_pipe") > 0.02
    for scene in "write_pipe", "receive_all", "receive_batch", "get_random":
        assert share(reports[scene], scene) > 0.7


def test_without_perf_events(plain_machine, folder):
    """Whether a thread is seen asleep in its call, and spared, is up to the scheduler."""
    scenes = ["wait_briefly", "write_pipe"]
    sample_scenes(plain_machine, folder, scenes, sampler="./calls --without-perf")
    assert "were not sampled" in (folder / "1.errors").read_text()


@pytest.mark.only("x86_64", "AArch64 loses the first argument of a call that is not seen asleep")
def test_a_call_that_was_not_foreseen_starts_again(plain_machine, folder):
    scenes = ["get_random", "new_waiters"]
    reports = sample_scenes(plain_machine, folder, scenes, sampler="./calls --without-perf")
    assert all(report["samples"] for report in reports.values())


@pytest.mark.slow
@pytest.mark.only("x86_64", "on AArch64 the kernel is never sampled")
def test_as_a_user_who_may_not_sample_the_kernel(guest, folder):
    setting = "/proc/sys/kernel/perf_event_paranoid"
    before = f"""old=$(cat {setting}); trap "echo $old >{setting}" EXIT; echo 2 >{setting}
        for path in $PWD {BUILD}; do
          while [ $path != / ]; do chmod a+rx $path; path=$(dirname $path); done
        done\n"""
    user = "setpriv --reuid=65534 --regid=65534 --clear-groups"
    reports = sample_scenes(guest, folder, TRANSFERS[:2], user, user, before)
    assert share(reports["write_pipe"], "write_pipe") > 0.5
    assert share(reports["compute_and_write"], "compute") > 0.05
    assert "time in the kernel is counted" in (folder / "0.errors").read_text()


@pytest.mark.essential
def test_one_look_starts_every_wait_again(plain_machine, folder):
    script = f"""{IN_GUEST}
        asleep() {{ while grep -q running /proc/$pid/task/*/syscall; do :; done; }}
        start ./calls wait_long
        for look in 1 2 3; do asleep; {BT} --json -p $pid >look.json; done
        asleep; exec 3>&-; cat <&4; finish"""
    assert plain_machine.run(script, cwd=folder).stdout == "0 0\nended 0\n"
    threads = json.loads((folder / "look.json").read_text())["threads"]
    functions = {frame["function"] for thread in threads for frame in thread["frames"]}
    assert {"wait_in_epoll", "wait_in_ring", "wait_for_message", "wait_for_signal"} <= functions

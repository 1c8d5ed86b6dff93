"""Threads' names, and threads with one stack listed together."""

import datetime
import os
import re
from pathlib import Path

import pytest

from support.debugger import debug
from support.memcached import memcached, serves
from support.processes import running, status_of, wait_for_state
from support.runtime import compile_soft
from support.tools import need
from support.traces import text, trace

pytestmark = pytest.mark.native


def listed_threads(shown):
    """The IDs of each heading."""
    pattern = r"^Thread (\d+)|^\d+ threads with the same stack.*\n((?:    \d.*\n)+)"
    return [
        [int(tid) for tid in re.findall(r"\d+", re.sub(r'".*?"', "", one or many))]
        for one, many in re.findall(pattern, shown, re.M)
    ]


def wait_until_idle(pid):
    for tid in os.listdir(f"/proc/{pid}/task"):
        wait_for_state(tid, "S")


def test_memcached(tmp_path):
    with memcached(tmp_path, threads=32) as (server, connection):
        assert serves(connection)
        wait_until_idle(server.pid)
        pid = str(server.pid)
        merged = text("-p", pid, status=1)
        each = text("--each-thread", "-p", pid, status=1)
        report = trace("-p", pid)
        names = {
            int(task.name): (task / "comm").read_text().rstrip("\n")
            for task in Path(f"/proc/{pid}/task").iterdir()
        }
        assert serves(connection)
        assert status_of(pid, "TracerPid") == "0"
    assert {thread["tid"]: thread["name"] for thread in report["threads"]} == names
    assert sorted(tid for tids in listed_threads(merged) for tid in tids) == sorted(names)
    assert sorted(listed_threads(each)) == [[tid] for tid in sorted(names)]
    assert max(map(len, listed_threads(merged))) >= 28
    assert len(merged.splitlines()) < len(each.splitlines()) / 3

    taken = datetime.datetime.fromisoformat(report["time"])
    assert abs(datetime.datetime.now(datetime.UTC) - taken) < datetime.timedelta(minutes=10)
    assert report["signature"].startswith("no-crash in ")


def test_names_stay_text_and_only_equal_stacks_merge(tmp_path):
    program = compile_soft("triage/workers.c", tmp_path / "workers", "-O2")
    with running(program, "log\\\n\x1b[2J") as child:
        wait_until_idle(child.pid)
        pid = str(child.pid)
        main, *threads = trace("-p", pid)["threads"]
        tids = [thread["tid"] for thread in threads]
        assert [thread["name"] for thread in threads] == [
            *["worker"] * 3,
            "log\\\n\x1b[2J",
            "workers",
        ]
        shown = text("-p", pid)
        assert listed_threads(shown) == [[main["tid"]], tids[:4], tids[4:]]
        assert f'{tids[1]} {tids[2]} "worker", {tids[3]} "log\\\\x0a\\x1b[2J"\n' in shown
        assert f"Thread {tids[4]}, software" in shown
        assert listed_threads(text("-n1", "-p", pid)) == listed_threads(shown)
        assert len(listed_threads(text("--check", "-p", pid))) == 6

        commands = ["info shstk-bt -all", "info shstk-bt -all -each-thread"]
        _, together, apart = debug(need("gdb"), commands, "-p", pid)
        assert listed_threads(together) == listed_threads(shown)
        assert f'Thread {tids[0]} "worker", software' in apart

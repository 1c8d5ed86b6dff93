"""shstk-bt --group."""

import json
import os
import shutil

import pytest

from support.bugs import build_bugs, crash, smash_signature
from support.tools import need, run
from support.traces import SHSTK_BT, parse_report, refusal, text, trace

SMASH, NULL = smash_signature("soft-O2", "read_name"), "bad-access in store < look_up < main"


@pytest.fixture
def folder(dump, tmp_path):
    """Three smashes of two builds, one of them compressed and deeper down, and one other crash."""
    first, second = (build_bugs(build, tmp_path / build) for build in ("soft-O0", "soft-O2"))
    cores = tmp_path / "cores"
    (cores / "older").mkdir(parents=True)
    crash(dump, first, "name", 96).rename(cores / "core.10")
    crash(dump, second, "name", 300, 0x42).rename(cores / "core.9")
    crash(dump, first, "null").rename(cores / "core.1")
    run(need("zstd"), "-q", crash(dump, first, "name", 200), "-o", cores / "older/core.zst")
    return cores


def group(*arguments, status=0):
    result = run(SHSTK_BT, "--group", "--json", *arguments, status=status)
    return json.loads(result.stdout), result.stderr


def test_groups_come_largest_first_however_many_workers(folder):
    found, _ = group(folder)
    smashes = [f"{folder}/{name}" for name in ("core.9", "core.10", "older/core.zst")]
    assert [(each["signature"], each["count"], each["cores"]) for each in found["groups"]] == [
        (SMASH, 3, smashes),
        (NULL, 1, [f"{folder}/core.1"]),
    ]
    for each in found["groups"]:
        assert parse_report(json.dumps(each["report"])) == trace(each["example"])
    assert found == group("-j1", folder)[0] == group("-j8", folder)[0]

    shown = text("--group", "-n1", folder)
    assert shown.startswith(f"4 cores in 2 groups.\n      3  {SMASH}\n      1  {NULL}\n")
    assert f"==== 3 cores: {', '.join(smashes)}\n" in shown
    assert (shown.count("\n#0 "), shown.count("\n#1 ")) == (2, 0)
    assert "return address  0x" in text("--group", "--check", folder, status=3)


def test_a_bad_file_is_named_and_the_rest_go_on(folder):
    (folder / "empty").touch()
    (folder / "notes\x1b[2J\n").write_text(
        "not a core at all, but long enough to have a header" * 3
    )
    (folder / "dangling").symlink_to("nowhere")
    (folder / "loop").symlink_to(folder)
    os.mkfifo(folder / "fifo")
    shutil.copy(folder / "core.1", folder / "cut")
    os.truncate(folder / "cut", 200)
    found, said = group(folder, folder / "missing", status=1)
    assert [each["count"] for each in found["groups"]] == [3, 1]
    failures = {os.path.basename(each["core"]): each["error"] for each in found["failures"]}
    assert failures.keys() == {"empty", "notes\x1b[2J\n", "dangling", "fifo", "cut", "missing"}
    assert "truncated" in failures["cut"]
    assert "not a regular file" in failures["fifo"]
    assert (len(said.splitlines()), "\x1b" in said) == (6, False)
    assert "4 cores in 2 groups; 5 files could not be read." in text("--group", folder, status=1)


def test_nothing_to_group(tmp_path):
    assert "there is no file" in group(tmp_path, status=2)[1]
    assert "some core files" in refusal("--group", status=64)
    assert "none of -c, -p" in refusal("--group", "-p1", "core", status=64)
    assert "needs --group" in refusal("-j2", "core", status=64)


def test_many_builds_do_not_use_up_descriptors(dump, tmp_path):
    """The reader starts afresh after some hundreds of files."""
    program = build_bugs("soft-O2", tmp_path / "0000")
    original = crash(dump, program, "null").read_bytes()
    (tmp_path / "cores").mkdir()
    for number in range(300):
        (tmp_path / f"{number + 1:04}").symlink_to(program.parent)
        moved = original.replace(b"/0000/bugs", b"/%04d/bugs" % (number + 1))
        (tmp_path / "cores" / str(number)).write_bytes(moved)
    script = 'ulimit -n 64; exec "$0" --group -j1 --json "$1"'
    (found,) = json.loads(run("sh", "-c", script, SHSTK_BT, tmp_path / "cores").stdout)["groups"]
    assert (found["signature"], found["count"]) == (NULL, 300)
    shutil.rmtree(tmp_path / "cores")


@pytest.mark.parametrize("start", ["--e", "--j", "--r", "--t"])
def test_the_start_of_two_options_is_refused(start):
    result = run(SHSTK_BT, "--group", start, "2", "cores", status=64)
    assert f"no option {start};" in result.stderr

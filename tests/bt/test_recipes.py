"""The recipes of docs/cores.md: coredumpctl, and a core_pattern pipe."""

import pytest

from support.crashes import TEXT_OVERFLOW, compile_scenarios
from support.tools import missing, need, run
from support.traces import SHSTK_BT, functions, parse_report, refusal, trace
from vm.cache import Unavailable, cached
from vm.downloads import unpack_debian_13

COREDUMP_MESSAGE = "fc2e22bc6ee647b6b90729ab34a250b1"


@pytest.fixture(scope="module")
def systemd():
    """Runs a program of systemd's. They are unpacked, since installing would set core_pattern."""
    try:
        root = cached(
            "systemd",
            "Fetching coredumpctl from Debian 13",
            lambda folder: unpack_debian_13(folder, "systemd-coredump", "systemd-journal-remote"),
        )
    except Unavailable as prerequisite:
        missing(prerequisite)
    libraries = root / "usr/lib/x86_64-linux-gnu"
    loader = [
        libraries / "ld-linux-x86-64.so.2",
        "--library-path",
        f"{libraries}:{libraries}/systemd",
    ]
    return lambda program, *arguments, **options: run(
        *loader, root / program, *arguments, **options
    )


def test_coredumpctl(crashes, systemd, tmp_path):
    crash, stored, journal = crashes("text_overflow"), tmp_path / "core.zst", tmp_path / "a.journal"
    run(need("zstd"), "-q", crash.core, "-o", stored)
    entry = f"""__REALTIME_TIMESTAMP=1700000000000000
        __MONOTONIC_TIMESTAMP=1
        _BOOT_ID={"1" * 32}
        MESSAGE_ID={COREDUMP_MESSAGE}
        COREDUMP_PID=4711
        COREDUMP_UID=0
        COREDUMP_GID=0
        COREDUMP_SIGNAL=11
        COREDUMP_EXE={crash.program}
        COREDUMP_FILENAME={stored}"""
    export = "\n".join(entry.split()) + "\n\n"
    systemd("usr/lib/systemd/systemd-journal-remote", "-o", journal, "-", input=export)
    coredumpctl = ["usr/bin/coredumpctl", "--quiet", f"--file={journal}"]
    clean = trace(crash.core)

    dumped = systemd(*coredumpctl, "dump", text=False).stdout
    assert trace("-", input=dumped, text=False) == clean
    shown = systemd(*coredumpctl, "debug", f"--debugger={SHSTK_BT}", "-A", "--json").stdout
    assert parse_report(shown[shown.index("{") :]) == clean


def test_a_core_pattern_pipe(guest, tmp_path):
    compile_scenarios("gcc-O2", tmp_path / "crash")
    script = f"""
        ulimit -s 256
        ln -sf {SHSTK_BT} /tmp/bt; mkdir -m 700 /tmp/reports /tmp/private
        cp crash /tmp/public; cp crash /tmp/private/crash
        echo 1 >/proc/sys/kernel/core_pipe_limit  # The kernel then waits for the handler.
        handler() {{
          echo "|/tmp/bt $1 --json -o /tmp/reports/$2 -" >/proc/sys/kernel/core_pattern
        }}
        handler '--user %u:%g' own
        setpriv --reuid=nobody --regid=65534 --clear-groups /tmp/public text_overflow
        handler '--user %u:%g' root; /tmp/private/crash text_overflow
        handler '--user nobody' dropped; /tmp/private/crash text_overflow
        echo 0 >/proc/sys/kernel/core_pipe_limit
        mv /tmp/reports/* .; rm -r /tmp/reports /tmp/private /tmp/public"""
    result = guest.run(script, cwd=tmp_path)
    assert result.stderr.count("core dumped") == 3, result.stderr
    own, root, dropped = (
        parse_report((tmp_path / name).read_text()) for name in ("own", "root", "dropped")
    )
    for report in own, root:
        assert functions(report["threads"][0]["frames"]) == TEXT_OVERFLOW
    assert functions(dropped["threads"][0]["frames"]) == [None] * len(TEXT_OVERFLOW)
    assert "Permission denied" in dropped["warnings"][0]


def test_a_user_that_cannot_be_had(crashes):
    core = crashes("decoys").core
    assert "no user" in refusal("--user", "no such person", core)
    assert "no user" in refusal("--user", str(2**32 - 1), core)
    assert "no group" in refusal("--user", "0:no such group", core)

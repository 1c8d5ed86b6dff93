"""Names for generated code, from a perf map and from GDB's JIT interface."""

import contextlib
import os
import random
import shutil
import struct
from pathlib import Path

import pytest

from support.debugger import debug
from support.jit import CODE, OUTER, ROOM, assert_true_to, labels
from support.processes import running
from support.tools import ARCH, missing, need, run
from support.traces import text, trace

LINKS = ["record", "record"]
BOTH = f"{CODE:x} 100 outer()\n{CODE + ROOM:#x} 0x100 JS:*inner a.js:1\n"
NAMES = ["JS:*inner a.js:1", "outer()"]


def names(report):
    return [frame["function"] for frame in report["threads"][0]["frames"] if not frame["module"]]


def perf_warnings(report):
    return " ".join(warning for warning in report["warnings"] if "/tmp/perf-" in warning)


@contextlib.contextmanager
def perf_map(pid, contents=BOTH):
    path = Path(f"/tmp/perf-{pid}.map")
    with path.open("x") as file:
        file.write(contents)
    try:
        yield path
    finally:
        path.unlink()


@pytest.fixture
def crash(built_chain, dump, tmp_path):
    shutil.copy2(built_chain("plain"), tmp_path / "chain")
    return lambda *arguments: dump(tmp_path / "chain", *arguments)


@pytest.fixture
def core(crash):
    return crash(*LINKS)


@pytest.fixture
def map_in_sysroot(core, tmp_path):
    """Where the core's map goes, in a sysroot that has the program and its libraries."""
    report = trace(core)
    for path in (Path(each["path"]) for each in report["modules"] if each["path"][0] == "/"):
        copy = tmp_path / "root" / path.relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
    (tmp_path / "root/tmp").mkdir(exist_ok=True)
    return tmp_path / f"root/tmp/perf-{report['threads'][0]['tid']}.map"


@pytest.mark.native
@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        (BOTH, NAMES),
        (f"{CODE:x} 200 old\n{BOTH}", NAMES),
        (f"{BOTH}{CODE + 0x80:x} 10 newer, and in part of the same place\n", [NAMES[0], None]),
        (f"{BOTH}{CODE:x} 100 half a na", [NAMES[0], None]),
        (f"junk\n\n-1 5 a\n{CODE:x} ffffffffffffffff b\n\0\n{CODE:x}\n{BOTH}", NAMES),
        (f"{CODE:x} 100 {'x' * 100_000}\n", [None, "x" * 1024]),
        (f"{CODE:x} 100000 more than is mapped\n", [None, None]),
        ("".join(f"{0x500000000 + i:x} 1 elsewhere\n" for i in range(9)) + BOTH, [None, None]),
    ],
    ids=["plain", "reused", "overlapped", "cut", "junk", "long", "too large", "another process"],
)
def test_the_lines_of_a_map(core, map_in_sysroot, tmp_path, contents, expected):
    map_in_sysroot.write_text(contents)
    assert names(trace("--sysroot", tmp_path / "root", core)) == expected


@pytest.mark.native
def test_a_name_stays_text(core, map_in_sysroot, tmp_path):
    map_in_sysroot.write_bytes(b"%x 200 \x1b[2J%%n\r\xff\n" % CODE)
    shown = text("--sysroot", tmp_path / "root", core, status=1)
    assert "[2J%n" in shown and "\x1b" not in shown
    assert "[2J%n" in names(trace("--sysroot", tmp_path / "root", core))[0]


@pytest.mark.native
def test_a_fifo_is_left_alone_and_a_huge_map_is_read_from_its_end(core, map_in_sysroot, tmp_path):
    os.mkfifo(map_in_sysroot)
    assert names(trace("--sysroot", tmp_path / "root", core)) == [None, None]
    map_in_sysroot.unlink()
    with map_in_sysroot.open("w") as file:
        file.seek(1 << 36)
        file.write(f"\n{BOTH}")
    assert names(trace("--sysroot", tmp_path / "root", core)) == NAMES


@pytest.mark.native
def test_a_core_takes_no_map_of_another_process_with_its_pid(core):
    end = core.stat().st_mtime
    with perf_map(trace(core)["threads"][0]["tid"]) as path:
        for time, fault in [(end, ""), (end + 60, "after the core"), (end - 86400, "older")]:
            os.utime(path, (time, time))
            report = trace(core)
            assert names(report) == ([None, None] if fault else NAMES)
            assert fault in perf_warnings(report) and bool(fault) == bool(perf_warnings(report))
        if os.geteuid() == 0:
            os.utime(path, (end, end))
            os.chown(path, 4711, 4711)
            assert "another user" in perf_warnings(trace(core))


@pytest.mark.native
def test_a_live_process_and_gdb(built_chain):
    with running(built_chain("plain"), "-w", *LINKS) as child, perf_map(child.pid) as path:
        assert names(trace("-p", str(child.pid))) == NAMES
        assert NAMES[0] in debug(need("gdb"), ["info shstk-bt"], "-p", str(child.pid))[1]
        os.utime(path, (path.stat().st_mtime - 60,) * 2)
        assert names(trace("-p", str(child.pid))) == [None, None]


@pytest.mark.native
def test_a_process_in_namespaces_of_its_own(built_chain):
    unshare = ["unshare", "--map-root-user", "--mount", "--pid", "--fork"]
    if run(*unshare, "mount", "-t", "tmpfs", "none", "/tmp", status=None).returncode:
        missing("user namespaces")
    script = 'exec 3<"$0"; mount -t tmpfs none /tmp; printf %s "$1" >/tmp/perf-1.map; shift'
    script += '; cat <&3 >/tmp/chain; chmod +x /tmp/chain; exec /tmp/chain -w "$@"'
    with running(*unshare, "sh", "-c", script, built_chain("plain"), BOTH, *LINKS) as child:
        pid = Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().strip()
        with perf_map(pid, f"{CODE:x} 200 outside\n"):
            assert names(trace("-p", pid)) == NAMES


def describe_bare_code(folder, name):
    """An object file for a `bare_blind` link, with its sections placed as a JIT compiler would."""
    saved = ".cfi_offset 30, -16" * (ARCH == "aarch64")
    source = f"""
        .file 1 "script.lang"
        .type {name}, %function
        {name}: .cfi_startproc
        .cfi_def_cfa_offset 528
        {saved}
        .loc 1 7
        nop
        .skip 64
        .cfi_endproc
        .size {name}, . - {name}
    """
    path = folder / f"{name}.o"
    run(need("gcc"), "-g", "-c", "-x", "assembler", "-o", path, "-", input=source)
    image = bytearray(path.read_bytes())
    (table,), (count,) = struct.unpack_from("<Q", image, 40), struct.unpack_from("<H", image, 60)
    for at in range(table, table + 64 * count, 64):
        (flags,) = struct.unpack_from("<Q", image, at + 8)
        is_code, is_loaded = flags & 4, flags & 2
        struct.pack_into("<Q", image, at + 16, CODE if is_code else CODE + 0x2000 * is_loaded)
    path.write_bytes(image)
    return path


def assert_described(report):
    thread = report["threads"][0]
    assert labels(thread) == ["last", 0, *OUTER]
    (index,) = (i for i, frame in enumerate(thread["frames"]) if not frame["module"])
    frame, caller = thread["frames"][index : index + 2]
    assert (frame["function"], Path(frame["file"]).name, frame["line"]) == ("hot", "script.lang", 7)
    assert caller["source"] == "unwind"


@pytest.mark.essential
@pytest.mark.parametrize("options", [[], ["-c"]], ids=["plain", "circle"])
def test_a_registered_file_gives_names_lines_and_cfi(crash, tmp_path, options):
    assert_described(
        trace(crash("-j", describe_bare_code(tmp_path, "hot"), *options, "bare_blind"))
    )


@pytest.mark.native
def test_a_registered_file_in_a_live_process(built_chain, tmp_path):
    image = describe_bare_code(tmp_path, "hot")
    with running(built_chain("plain"), "-w", "-j", image, "bare") as child:
        assert_described(trace("-p", str(child.pid)))


def test_two_files_for_one_address_name_nothing(crash, tmp_path):
    old, new = (describe_bare_code(tmp_path, name) for name in ("old", "new"))
    assert names(trace(crash("-j", old, "-j", new, "bare_blind"))) == [None]


def test_corrupt_files_do_no_harm(crash, tmp_path):
    path = describe_bare_code(tmp_path, "hot")
    sound, chance = path.read_bytes(), random.Random(1)
    for _ in range(15):
        image = bytearray(sound[: chance.choice([len(sound)] * 9 + [30])])
        for at in chance.sample(range(len(image)), 12):
            image[at] = chance.choice([0, 1, 0x7F, 0xFF])
        path.write_bytes(image)
        assert_true_to(trace(crash("-j", path, "bare_blind"))["threads"][0], ["bare_blind"])

"""Processes in containers, threads that have pushed nothing, and unusual cores."""

import struct
from pathlib import Path

import pytest

from support.cores import NT_PRSTATUS, NT_SIGINFO, Core, Note
from support.processes import running
from support.runtime import compile_soft
from support.tools import compile_program, missing, need, run
from support.traces import SHSTK_BT, functions, parse_report, refusal, text, trace

EI_OSABI, ELFOSABI_FREEBSD = 7, 9


@pytest.fixture(scope="module")
def confined(tmp_path_factory):
    folder = tmp_path_factory.mktemp("confined")
    compile_program("bt/gaps_library.c", folder / "plugin.so", "-O2", "-fPIC", "-shared")
    return compile_soft("bt/confined.c", folder / "confined", "-O2", "-pthread")


@pytest.fixture
def unshare():
    """The start of a command that gives a program namespaces of its own."""
    command = [need("unshare"), "--map-root-user"]
    if run(*command, "--mount", "--pid", "--fork", "true", status=None).returncode:
        missing("user namespaces")
    return command


def own(thread):
    names = ("serve", "relay", "library_call", "serve_from_memfd", "main", "rest", "spin")
    return [name for name in functions(thread["frames"]) if name in names]


@pytest.mark.native
def test_a_daemon_that_calls_chroot_in_a_container(confined, unshare, tmp_path):
    (tmp_path / "var" / "empty").mkdir(parents=True)
    with running(*unshare, confined, "chroot", tmp_path / "var" / "empty") as child:
        report = trace("-p", str(child.pid), status=0)
    assert (own(report["threads"][0]), report["warnings"]) == (["serve", "main"], [])


@pytest.mark.native
def test_a_library_in_a_memfd(confined, unshare):
    """Only root may follow map_files, and the root of a user namespace does not count."""
    script = f"""
        mkfifo in out; {confined} memfd {confined.with_name("plugin.so")} <in >out &
        exec 3>in 4<out; read -r line <&4; rm in out; {SHSTK_BT} --json -p $!"""
    report = parse_report(run(*unshare, "sh", "-c", script, cwd=confined.parent).stdout)
    assert own(report["threads"][0])[:4] == ["serve", "relay", "library_call", "serve_from_memfd"]
    assert report["warnings"] == []


@pytest.mark.native
def test_a_gcore_from_outside_a_pid_namespace(confined, unshare, tmp_path):
    with running(*unshare, "--pid", "--fork", "--kill-child", confined, "rest") as child:
        pid = Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().strip()
        run(
            need("gdb"),
            "-nx",
            "-batch",
            "--readnever",
            "-p",
            pid,
            "-ex",
            "gcore core",
            cwd=tmp_path,
        )
    threads = trace(tmp_path / "core", status=0)["threads"]
    assert sorted(own(thread) for thread in threads) == [["rest"], ["serve", "main"]]
    assert [thread["check"]["verdict"] for thread in threads] == ["intact"] * 2


@pytest.mark.native
def test_a_thread_that_has_pushed_nothing(confined):
    with running(confined, "spin") as child:
        _, thread = trace("-p", str(child.pid), status=0)["threads"]
    assert (own(thread), thread["shadow_stack"]["kind"]) == (["spin"], "software")
    assert (thread["check"]["verdict"], thread["check"]["checked"]) == ("unknown", 0)


@pytest.mark.parametrize(("code", "name"), [(8, "SEGV_MTEAERR"), (9, "SEGV_MTESERR")])
def test_a_fault_of_memory_tags(crashes, tmp_path, code, name):
    core = Core.read(crashes("through_qsort", "soft-O2").core)
    core.note(NT_PRSTATUS).data[12:14] = struct.pack("<h", 11)
    core.note(NT_SIGINFO).data[:12] = struct.pack("<iii", 11, 0, code)
    report = trace(core.write(tmp_path / "core"))
    assert report["signal"] == {**report["signal"], "name": "SIGSEGV", "code": name}
    if name == "SEGV_MTEAERR":  # it comes some time after the access, with no address
        assert (report["cause"], report["fault_address"]) == (None, None)
    assert name in text(tmp_path / "core")


@pytest.mark.parametrize("system", ["FreeBSD", "NetBSD", "OpenBSD"])
def test_a_core_of_another_system(crashes, tmp_path, system):
    core = Core.read(crashes("through_qsort", "soft-O2").core)
    owner = {"NetBSD": "NetBSD-CORE"}.get(system, system)
    core.notes = [Note(owner, note.type, note.data) for note in core.notes]
    image = bytearray(core.write(tmp_path / "core").read_bytes())
    image[EI_OSABI] = ELFOSABI_FREEBSD * (system == "FreeBSD")
    (tmp_path / "core").write_bytes(image)
    assert f"it is a core of {system}, and only Linux's" in refusal(tmp_path / "core")

"""Cores with no NT_FILE, as the kernel writes for very many mappings, and qemu-user always."""

import shutil
import struct
import subprocess

import pytest

from support.cores import NT_FILE, Core
from support.tools import compile_program, need, run
from support.traces import addresses, all_frames, functions, trace

SOURCE = "bt/unlisted.c"
CHAIN = ["compare", "sort", "main"]

pytestmark = pytest.mark.native


def own_names(report):
    return [name for name in functions(all_frames(report)[0]) if name in CHAIN]


def without_list(path):
    core = Core.read(path)
    core.notes.remove(core.note(NT_FILE))
    return core


def through_pipe(path, *options):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as sender:
        return trace(*options, "-", stdin=sender.stdout)


def assert_same_frames(report, whole):
    assert addresses(report) == addresses(whole)
    assert functions(all_frames(report)[0]) == functions(all_frames(whole)[0])
    assert own_names(report) == CHAIN


@pytest.fixture
def host(tmp_path):
    """A program, and the library that it loads."""
    library = compile_program(SOURCE, tmp_path / "libsort.so", "-DLIBRARY", "-shared", "-fPIC")
    return compile_program(SOURCE, tmp_path / "host", "-DLOADS"), library


@pytest.mark.parametrize("link", ["-pie", "-no-pie", "-static", "-static-pie", "-fuse-ld=lld"])
def test_each_kind_of_program(dump, tmp_path, link):
    program = compile_program(SOURCE, tmp_path / "program", "-O1", link)
    whole = trace(dump(program))
    core = without_list(tmp_path / "core").write(tmp_path / "listless")
    for report in (trace(core), through_pipe(core)):
        assert_same_frames(report, whole)
        assert report["warnings"] == whole["warnings"]
    assert_same_frames(trace("-e", program.rename(tmp_path / "moved"), core), whole)


def test_a_sysroot_and_a_rebuilt_library(dump, host, tmp_path):
    whole = trace(dump(*host))
    core = without_list(tmp_path / "core").write(tmp_path / "listless")
    for module in trace(core)["modules"]:
        if module["path"].startswith("/"):
            copy = tmp_path / "root" / module["path"][1:]
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(module["path"], copy)
    compile_program(SOURCE, host[1], "-DLIBRARY", "-shared", "-fPIC", "-O2")
    assert "compare" not in own_names(trace(core))
    assert_same_frames(trace("--sysroot", tmp_path / "root", core), whole)


def test_a_pipe_keeps_the_loaders_list_from_a_large_heap(dump, host, tmp_path):
    whole = trace(dump(*host, 140))
    assert_same_frames(through_pipe(without_list(tmp_path / "core").write(tmp_path / "big")), whole)


def test_the_interpreter_of_a_script(dump, tmp_path):
    program = compile_program(SOURCE, tmp_path / "i")
    (tmp_path / "s").write_text(f"#!{program}\n")
    (tmp_path / "s").chmod(0o755)
    whole = trace(dump(tmp_path / "s"))
    report = trace(without_list(tmp_path / "core").write(tmp_path / "listless"))
    assert report["executable"] == str(program)
    assert_same_frames(report, whole)


@pytest.mark.parametrize("damage", ["text", "loop"])
def test_a_smashed_list_gives_no_wrong_name(dump, host, tmp_path, damage):
    whole = trace(dump(*host))
    (bias,) = (int(each["bias"], 16) for each in whole["modules"] if "libsort" in each["path"])
    core = without_list(tmp_path / "core")
    for segment in core.segments:
        for at in range(0, len(segment.data) - 48, 8):
            words = struct.unpack_from("<6Q", segment.data, at)
            if (words[0], words[5]) == (bias, segment.address + at):  # glibc's struct link_map
                loop = struct.pack("<4Q", bias, 0, words[2], words[5])
                segment.data[at : at + 32] = b"A" * 32 if damage == "text" else loop
    path = core.write(tmp_path / "smashed")
    report = trace(path)
    first = all_frames(report)[0][0]
    assert (first["module"], first["function"]) == ("[unnamed]", None)
    assert any("NT_FILE" in warning for warning in report["warnings"])
    assert_same_frames(trace("--debug-dir", tmp_path, path), whole)


def dump_under_qemu(program, *arguments, options=()):
    command = [need("qemu-aarch64"), *options, program, *arguments]
    # The kernel's dump of the emulator itself is kept small.
    script = 'ulimit -c unlimited; echo 0 >/proc/self/coredump_filter; exec "$@"'
    run("sh", "-c", script, "sh", *command, cwd=program.parent, status=None)
    (core,) = program.parent.glob("qemu_*.core")
    return core


@pytest.mark.parametrize("link", ["-pie", "-static"])
def test_a_core_of_qemu_user_which_lacks_the_headers_too(tmp_path, link):
    cross, root = "aarch64-linux-gnu-gcc", "/usr/aarch64-linux-gnu"
    program = compile_program(SOURCE, tmp_path / "program", "-O1", link, compiler=cross)
    core = dump_under_qemu(program, options=["-L", root])
    options = ["--sysroot", root, "-e", program]
    assert own_names(trace(*options, core)) == own_names(through_pipe(core, *options)) == CHAIN

    compile_program(SOURCE, program, "-O0", "-DLOADS", link, compiler=cross)
    report = trace(*options, core)
    assert own_names(report) == []
    assert any("another build" in warning for warning in report["warnings"])


def test_the_signal_trampoline_of_qemu_user_which_is_in_no_module(tmp_path):
    flags, cross = ["-O1", "-static"], "aarch64-linux-gnu-gcc"
    program = compile_program("gdb/intact.c", tmp_path / "program", *flags, compiler=cross)
    names = functions(all_frames(trace(dump_under_qemu(program)))[0])
    chain = ["crash", "handler", "inlined", "realigned", "jumps", "main"]
    assert [name for name in names if name in chain] == chain

"""The runtime's logging calls. llvm-symbolizer reads the logs, as a judge that is not ours."""

import collections
import os
import re
import shutil

import pytest

from support.runtime import compile_linked, compile_soft
from support.tools import BUILD, CROSS, compile_program, libraries_of, line_of, need, run

SCENES = "log/scenes.c"
FRAME = re.compile(r"\{\{\{bt:(\d+):0x[0-9a-f]+:(ra|pc)\}\}\}")
MODULE = re.compile(r"\{\{\{module:\d+:([^:]*):elf:([0-9a-f]*)\}\}\}")


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return compile_soft(SCENES, tmp_path_factory.mktemp("log") / "scenes", "-O2")


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path, errors="replace").stdout)[1]


def plugin(folder, name, *flags):
    output = folder / f"{name}.so"
    return compile_soft("log/plugin.c", output, "-O1", "-shared", "-fPIC", f"-DNAME={name}", *flags)


def named(log, folder, *binaries):
    """The traces in a log, each as a list of (function, line) for the frames in `binaries`."""
    for binary in binaries:
        link = folder / ".build-id" / build_id(binary)[:2] / f"{build_id(binary)[2:]}.debug"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(binary)
    reader = [need("llvm-symbolizer-19"), "--filter-markup", f"--debug-file-directory={folder}"]
    result = run(*reader, input=log)
    assert [
        line for line in result.stderr.splitlines() if "could not find build ID" not in line
    ] == []
    frames = re.compile(r" 0x\w+ (\w+) \S*programs/log/\S+?:(\d+):")
    traces = re.split(r"#0 ", result.stdout)[1:]
    return [[(name, int(line)) for name, line in frames.findall(trace)] for trace in traces]


def chain(*markers):
    return [(marker, line_of(SCENES, marker)) for marker in markers]


def functions(trace):
    return [name for name, _ in trace]


@pytest.mark.parametrize(
    "flags", ["-O0", "-O2 -flto", "-O2 -no-pie", "-O2 -static", "-O2 -static-pie", "-fuse-ld=lld"]
)
def test_a_trace_starts_at_the_caller(tmp_path, flags):
    program = compile_soft(SCENES, tmp_path / "scenes", "-Wl,--build-id=sha1", *flags.split())
    log = run(program, "plain").stdout
    assert named(log, tmp_path, program) == [chain("inner", "descend", "plain", "main")]
    assert MODULE.findall(log)[0] == (str(program), build_id(program))
    assert "..." not in log


def test_our_own_reader_agrees(scenes):
    output = run(BUILD / "shstk-symbolize", input=run(scenes, "plain").stdout).stdout
    found = re.findall(r"(\w+)\S* at \S*scenes\.c:(\d+)", output)
    assert [(name, int(line)) for name, line in found] == chain("inner", "descend", "plain", "main")


def test_on_a_hardware_shadow_stack(machine, tmp_path):
    program = compile_linked(SCENES, tmp_path / "scenes", "-O2")
    script = "export HARDWARE=1; ./scenes plain && ./scenes in_handler && ./scenes errors"
    result = machine.run(script, cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    plain, interrupted, in_handler = named(result.stdout, tmp_path, program)
    assert plain[:4] == chain("inner", "descend", "plain", "main")
    assert functions(interrupted) == ["trap", "in_handler", "main"]
    assert functions(in_handler) == ["inner", "handler", "trap", "in_handler", "main"]
    assert "missing" not in result.stdout


def test_without_a_shadow_stack_it_says_so(tmp_path):
    program = compile_linked(SCENES, tmp_path / "scenes", "-O2")
    log = run(program, "in_handler").stdout
    assert named(log, tmp_path, program) == [chain("trap"), chain("inner")]
    assert log.count("has no shadow stack") == 2


def test_the_cap_shows_exactly_when_it_cuts(scenes):
    def frames_and_remark(depth, cap):
        log = run(scenes, "deep", str(depth), str(cap), "").stdout
        return len(FRAME.findall(log)), "... cut" in log

    whole, _ = frames_and_remark(100, 1024)
    assert whole > 100
    assert frames_and_remark(100, 0) == (64, True)
    assert frames_and_remark(100, whole) == (whole, False)
    assert frames_and_remark(100, whole - 1) == (whole - 1, True)


@pytest.mark.parametrize("arguments", [("3", "0", ""), ("2000", "1024", "a long prefix " * 4)])
def test_a_trace_is_one_write(scenes, tmp_path, arguments):
    calls = tmp_path / "calls"
    log = run(need("strace"), "-o", calls, "-e", "write,writev", scenes, "deep", *arguments).stdout
    assert re.findall(r"= (\d+)$", calls.read_text(), re.MULTILINE) == [str(len(log))]
    assert all(line.startswith(arguments[2]) for line in log.splitlines())


def test_a_bare_trace_relies_on_the_table(scenes, tmp_path):
    log = run(scenes, "bare").stdout
    assert log.count("{{{reset}}}") == 1
    assert all(map(FRAME.search, log.split("12:00 why\n")[1].splitlines()))
    assert named(log, tmp_path, scenes)[0][0] == chain("descend")[0]


def test_stored_frames_are_written_later(scenes, tmp_path):
    (trace,) = named(run(scenes, "stored").stdout, tmp_path, scenes)
    assert [name.split(".")[0] for name in functions(trace)] == ["remember", "stored"]


@pytest.mark.kernel
def test_a_context_gives_the_interrupted_function(scenes, tmp_path):
    log = run(scenes, "in_handler", env={"LD_BIND_NOW": "1"}).stdout
    interrupted, in_handler = named(log, tmp_path, scenes)
    assert interrupted[0] == chain("trap")[0]
    assert functions(interrupted) == ["trap", "in_handler", "main"]
    assert functions(in_handler) == ["inner", "handler", "trap", "in_handler", "main"]
    assert [index for index, kind in FRAME.findall(log) if kind == "pc"] == ["0", "2", "3"]
    assert "missing" not in log


def test_a_module_that_takes_anothers_place(scenes, tmp_path):
    plugins = [plugin(tmp_path, name) for name in ["first", "other"]]
    log = run(scenes, "plugins", plugins[0], "./other.so", cwd=tmp_path).stdout
    assert [trace[2][0] for trace in named(log, tmp_path, scenes, *plugins)] == ["first", "other"]
    assert set(map(str, plugins)) <= {path for path, _ in MODULE.findall(log)}


def test_processes_with_other_modules_share_a_log(scenes, tmp_path):
    plugins = [plugin(tmp_path, name) for name in ["first", "other", "third"]]
    traces = named(run(scenes, "workers", *plugins).stdout, tmp_path, scenes, *plugins)
    counts = collections.Counter(trace[trace.index(("enter", 12)) - 1][0] for trace in traces)
    assert counts == {"first": 200, "other": 200, "third": 200}


def test_threads_do_not_interleave(scenes):
    traces = run(scenes, "threads").stdout.split("{{{reset}}}\n")[1:]
    assert sorted(collections.Counter(traces).values()) == [200] * 4


@pytest.mark.kernel
def test_the_table_lists_what_is_loaded(scenes, tmp_path):
    original = plugin(tmp_path, "original")
    names = [f"{'long' * 20}{i}.so" for i in range(40)] + [os.fsdecode(b"a b:{}\\\n\x1b\xff.so")]
    copies = [shutil.copy(original, tmp_path / name) for name in names]
    anonymous = plugin(tmp_path, "anonymous", "-Wl,--build-id=none")
    result = run(scenes, "table", *copies, anonymous)
    assert result.stdout == result.stderr
    modules = dict(MODULE.findall(result.stdout))
    assert len(modules) == result.stdout.count("{{{module") == result.stdout.count("{{{mmap")
    assert modules.pop(rf"{tmp_path}/a b\x3a\x7b\x7d\x5c\x0a\x1b\xff.so") == build_id(original)
    assert {modules.pop(str(path)) for path in copies[:-1]} == {build_id(original)}
    assert modules.pop(f"{anonymous} (deleted)") == ""
    assert modules.pop("linux-vdso.so.1")
    loaded = [scenes, *libraries_of(scenes)]
    names = {os.path.basename(os.path.realpath(path)): build_id(path) for path in loaded}
    assert {os.path.basename(path): found for path, found in modules.items()} == names
    assert CROSS or modules.keys() == set(map(os.path.realpath, loaded))


@pytest.mark.kernel
def test_the_table_survives_a_race_with_dlclose(scenes, tmp_path):
    library = compile_program("log/plugin.c", tmp_path / "plugin.so", "-shared", "-fPIC")
    run(scenes, "racing_dlclose", library)


def test_a_sandbox_may_forbid_reading_memory_by_system_call(scenes, tmp_path):
    forbid = [need("strace"), "-o", tmp_path / "calls", "-e", "inject=process_vm_readv:error=EPERM"]
    assert (
        functions(named(run(*forbid, scenes, "bare").stdout, tmp_path, scenes)[0])[0] == "descend"
    )
    assert "INJECTED" in (tmp_path / "calls").read_text()


def test_a_trace_needs_no_free_descriptor(scenes, tmp_path):
    assert named(run(scenes, "no_descriptors").stdout, tmp_path, scenes)[0][0] == chain("inner")[0]


@pytest.mark.parametrize("scene", ["small_buffers", "like_printf", "errors"])
def test_self_checking_scene(scenes, scene):
    assert run(scenes, scene).stdout == ""


def test_it_needs_neither_heap_nor_the_loaders_lock(tmp_path):
    log = run(compile_soft("log/no_heap.c", tmp_path / "no-heap"), timeout=30).stdout
    assert (len(FRAME.findall(log)), log.count("{{{reset}}}")) == (4, 2)  # main, and on to _start

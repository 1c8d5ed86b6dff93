"""Programs whose notes lie past the first page, which is all that a core has of a file; and
programs that move their code."""

import contextlib
import gzip
import re
import shutil
import subprocess

import pytest

from support.debugger import debug
from support.runtime import compile_soft
from support.symbols import SYMBOLIZE, symbol_address
from support.tools import BUILD, compile_program, need, run
from support.traces import functions, parse_report, trace

pytest_plugins = ["support.native_cores"]
pytestmark = pytest.mark.native  # Most of these look at a live process too.

SOURCE = "causes/moved_code.c"
CHAIN = ["inner", "outer", "main"]
# As ld --rosegment does.
NOTES_AFTER_CODE = "SECTIONS { .note.shstk : { *(.note.shstk) } } INSERT AFTER .eh_frame;"
SMASH = """
    #include "bt/scenario.h"
    __attribute__((noinline)) void smash(void) {
      USE_RETURN_SLOT;
      *RETURN_SLOT = 0;
    }
    int main(void) { smash(); return 1; }"""


def own_names(report):
    frames = report["threads"][0]["frames"]
    own = [frame for frame in frames if frame["module"] == report["executable"]]
    return [name for name in functions(own) if name != "_start"]


def assert_whole(report):
    assert own_names(report) == CHAIN
    assert report["threads"][0]["shadow_stack"]["kind"] == "software"
    assert report["threads"][0]["complete"]


def patch(path):
    run(need("patchelf"), "--add-rpath", "/opt/example" * 20, path)
    return path


def late_notes(folder):
    (folder / "notes.ld").write_text(NOTES_AFTER_CODE)
    return f"-Wl,-T,{folder / 'notes.ld'}"


@contextlib.contextmanager
def waiting(*command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline() == b"ready\n"
            yield child
        finally:
            child.kill()


def trace_waiting(*command):
    with waiting(*command) as child:
        return trace("-p", str(child.pid))


def test_a_patched_program_that_was_rebuilt(dump, tmp_path):
    program = patch(compile_soft(SOURCE, tmp_path / "program", "-O2"))
    core = dump(program)
    report = trace(core)
    assert_whole(report)
    assert "lacks the build ID" in "".join(report["warnings"])
    for finish in (lambda path: path, patch):
        finish(compile_soft(SOURCE, program, "-O2", "-Dinner=renamed_inner", "-Os"))
        report = trace(core)
        assert set(own_names(report)) == {None}
        assert "another build" in "".join(report["warnings"])


def test_a_program_without_a_build_id(dump, tmp_path):
    program = compile_program(SOURCE, tmp_path / "program", "-O2", "-Wl,--build-id=none")
    unstripped = shutil.copy(program, tmp_path / "unstripped")
    run(need("strip"), program)
    core = dump(program)
    assert own_names(trace("-e", unstripped, core)) == CHAIN
    compile_program(SOURCE, program, "-O0", "-Wl,--build-id=none")
    assert set(own_names(trace(core))) == {None}


def test_a_rebuild_of_the_same_layout_without_a_build_id_is_doubted(dump, tmp_path):
    flags = SOURCE, tmp_path / "program", "-O2", "-Wl,--build-id=none"
    core = dump(compile_program(*flags))
    compile_program(*flags, f"-D{CHAIN[0]}=renamed")
    report = trace(core)
    assert own_names(report)[0] == "renamed"
    assert "names are wrong if it has been rebuilt" in "".join(report["warnings"])


def test_a_patched_runtime(dump, tmp_path):
    program = compile_soft(SOURCE, tmp_path / "program", "-O2")
    patch(shutil.copy(BUILD / "libshstk.so.1", tmp_path))
    run("patchelf", "--set-rpath", tmp_path, program)
    assert_whole(trace(dump(program)))
    assert own_names(trace_waiting(program)) == CHAIN


@pytest.mark.parametrize("how", ["patched", "patched-no-pie", "late"])
def test_the_hooks_are_still_found(dump, tmp_path, how):
    (tmp_path / "smash.c").write_text(SMASH)
    flags = {"patched": [], "patched-no-pie": ["-no-pie"], "late": [late_notes(tmp_path)]}[how]
    program = compile_soft(tmp_path / "smash.c", tmp_path / "smash", "-O1", *flags)
    if how != "late":
        patch(program)
    in_gdb = parse_report(debug(need("gdb"), ["run", "info shstk-bt -json"], program)[2])
    for report in (trace(dump(program)), in_gdb):
        assert own_names(report) == ["smash", "main"]
        assert report["cause"]["kind"] == "refused-return"


def test_the_registrys_note_after_the_code(dump, tmp_path):
    program = compile_soft(SOURCE, tmp_path / "program", "-O2", "-static", late_notes(tmp_path))
    sections = run(need("readelf"), "-SW", program).stdout
    assert int(re.search(r"\.note\.shstk +NOTE +\w+ (\w+)", sections)[1], 16) > 4096
    core = dump(program)
    (tmp_path / "core.gz").write_bytes(gzip.compress(core.read_bytes(), 1))
    with subprocess.Popen(["cat", core], stdout=subprocess.PIPE) as pipe:
        piped = trace("-", stdin=pipe.stdout)
    in_gdb = parse_report(debug(need("gdb"), ["info shstk-bt -json"], program, core)[1])
    for report in (trace(core), trace(tmp_path / "core.gz"), piped, in_gdb, trace_waiting(program)):
        assert [name for name in own_names(report) if name in CHAIN] == CHAIN
        assert report["threads"][0]["shadow_stack"]["kind"] == "software"


@pytest.mark.parametrize("place", ["anonymous", "file"])
@pytest.mark.parametrize("layout", ["separate-code", "noseparate-code"])
def test_moved_code_keeps_its_names(dump, tmp_path, place, layout):
    program = compile_soft(SOURCE, tmp_path / "program", "-O2", f"-Wl,-z,{layout}")
    assert_whole(trace(dump(program, place)))
    assert_whole(trace_waiting(program, place))


def test_moved_code_in_saved_maps(tmp_path):
    program = compile_program(SOURCE, tmp_path / "program", "-O2", "-no-pie")
    with waiting(program, "anonymous") as child:
        shutil.copy(f"/proc/{child.pid}/maps", tmp_path)
    address = hex(symbol_address(program, "outer"))
    assert (
        " in outer at "
        in run(SYMBOLIZE, "--exact", "--maps", tmp_path / "maps", input=address).stdout
    )


def test_other_code_in_its_place_gets_none(dump, tmp_path):
    program = compile_soft(SOURCE, tmp_path / "program", "-O2")
    assert "outer" not in own_names(trace(dump(program, "rewritten")))


def test_a_debug_dir_with_any_names(dump, tmp_path):
    program = compile_soft(SOURCE, tmp_path / "program", "-O2")
    kept = tmp_path / "kept" / "2031"
    kept.mkdir(parents=True)
    compile_soft(SOURCE, kept / "a-decoy", "-O0")
    shutil.copy(program, kept / "nightly.unstripped")
    (kept / "loop").symlink_to(kept.parent)
    run(need("strip"), program)
    core = dump(program)
    assert_whole(trace("--debug-dir", kept.parent, core))
    program.unlink()
    report = trace("--debug-dir", kept.parent, core)
    assert_whole(report)
    assert not report["warnings"]


def test_advice_in_gdb_names_its_settings(dump, tmp_path):
    program = compile_soft(SOURCE, tmp_path / "program", "-O2")
    core = dump(program)
    program.unlink()
    shown = debug(need("gdb"), ["info shstk-bt"], "-c", core)[1]
    assert "set debug-file-directory" in shown
    assert " --" not in shown

"""The software shadow stack in programs that use musl."""

import re
import shutil
import signal

import pytest

from support import cases, lua, musl
from support.compilers import SHSTK_CC, instrumentation, symbolized
from support.tools import BUILD, need, run

pytestmark = pytest.mark.native

SOURCES = (
    *("jumps.c", "spawning.c", "signals.c", "switches.c"),
    *(f"../soft/{name}.c" for name in ("captures", "fibers", "sandboxes")),
)
FOR_GLIBC = {
    # These call functions that musl lacks.
    "checked_jump_still_checks",
    "contexts_with_no_memory_for_the_runtime",
    "jump_checked",
    "loader_failure_while_blocked",
    "loader_failure_with_own_handler",
    # musl's pthread_join never returns for a thread that has ended by a bare system call.
    "a_thread_that_may_only_exit",
    "threads_that_vanish_are_reaped",
    # Its true chain comes from libgcc, which stops in musl's raise.
    "an_overwritten_signal_context_gives_no_frame",
    # With no CFI in abort, a capture cannot tell the smashed function's entry from a dead one.
    "a_handler_sees_the_callers_of_a_smashed_function",
}


@pytest.fixture(scope="module", params=["-O2", "-O0 -static"])
def program(request, tmp_path_factory):
    level, *link_flags = request.param.split()
    folder = tmp_path_factory.mktemp("musl")
    flags = [level, "-fno-reorder-blocks-and-partition", f"-I{cases.FOLDER.parent}"]
    flags += [f"-I{musl.FOLDER}", musl.borrowed_headers(folder / "headers")]
    musl.build("unwinder.c", folder / "unwinder.o", "-c", instrumented=False)
    objects = cases.compile_cases(
        folder, *flags, sources=SOURCES, compiler="musl-gcc", launcher=[SHSTK_CC]
    )
    link_flags.append(f"-Wl,-z,stack-size={8 << 20}")  # for threads, as with glibc
    run(SHSTK_CC, "musl-gcc", *objects, *link_flags, "-o", folder / "cases")
    return folder / "cases"


@pytest.mark.parametrize("name", [name for name in cases.names(SOURCES) if name not in FOR_GLIBC])
def test_case(program, name):
    assert run(need("prlimit"), "--core=0", program, name).stdout == "passed without hardware\n"


def frames_through_plugin(folder, *, in_host, in_plugin, flags=()):
    host = musl.build("host.c", folder / "host", *flags, instrumented=in_host)
    flags = ["-shared", "-fPIC", "-Wl,--eh-frame-hdr", *["-DCAPTURES"] * in_plugin]
    plugin = musl.build("plugin.c", folder / "plugin.so", *flags, instrumented=in_plugin)
    return [int(count) for count in run(host, plugin).stdout.split()]


@pytest.mark.parametrize("in_plugin", [True, False])
def test_a_capture_leads_through_a_plugin(tmp_path, in_plugin):
    """A thread has count_frames, inner, plugin_call and musl's start. The first has main too."""
    *counts, at_load = frames_through_plugin(tmp_path, in_host=True, in_plugin=in_plugin)
    assert counts == [5, 4, 4]
    assert at_load == 4 * in_plugin  # count_frames, load, the loader, and the caller of main


def test_a_plugin_runs_unrecorded_in_a_host_without_the_runtime(tmp_path):
    assert frames_through_plugin(tmp_path, in_host=False, in_plugin=True) == [0, 0, 0, 0]


def test_a_plugin_is_recorded_where_a_library_has_brought_the_runtime(tmp_path):
    library = musl.build("plugin.c", tmp_path / "library.so", "-shared", "-fPIC")
    flags = ["-Wl,--eh-frame-hdr,--no-as-needed", library]
    counts = frames_through_plugin(tmp_path, in_host=False, in_plugin=True, flags=flags)
    assert counts[:3] == [5, 4, 4]


@pytest.mark.parametrize("link", musl.LINKS)
def test_a_smash_is_stopped_and_reported(tmp_path, link):
    program = musl.build("deaths.c", tmp_path / "deaths", *musl.LINKS[link])
    command = [need("prlimit"), "--core=0", program, "smash", "thread"]
    settings = {"SHSTK_REPORT": "1", "SHSTK_SYMBOLIZER": ""}
    report = symbolized(run(*command, env=settings, status=-signal.SIGABRT).stderr)
    assert "stack smashed" in report
    assert re.search("smash .*middle .*outer .*in_thread ", report, re.S), report
    assert instrumentation(program) == {"deaths"}


@pytest.mark.parametrize("link", musl.LINKS)
def test_the_hardware_kind_is_refused(tmp_path, link):
    source = tmp_path / "enable.c"
    source.write_text(
        "#include <shstk.h>\n#include <stdio.h>\n"
        "int main(void) { return puts(shstk_strerror(shstk_enable())) < 0; }"
    )
    program = musl.build(source, tmp_path / "enable", *musl.LINKS[link])
    assert "uses musl" in run(program).stdout
    refusal = run(BUILD / "shstk-run", program, status=125).stderr
    assert ("uses musl" if link == "dynamic" else "statically linked") in refusal
    assert "uses musl" in run(BUILD / "shstk-run", "--try", program).stdout


def test_flags_that_name_the_systems_runtime_give_musls(tmp_path):
    program = musl.build("deaths.c", tmp_path / "deaths", f"-L{BUILD}", "-lshstk")
    needed = re.findall(r"NEEDED.*\[(.*)\]", run(need("readelf"), "-d", program).stdout)
    assert needed == ["libshstk-musl.so.1", "libc.so"]


def test_without_a_runtime_for_musl_the_link_is_refused(tmp_path):
    shutil.copy(SHSTK_CC, tmp_path)
    (tools,) = BUILD.glob("shstk/cc-*")
    (tmp_path / "shstk").mkdir()
    (tmp_path / "shstk" / tools.name).symlink_to(tools)
    command = [tmp_path / "shstk-cc", need("musl-gcc"), musl.FOLDER / "deaths.c"]
    result = run(*command, cwd=tmp_path, status=None)
    assert result.returncode != 0 and "a runtime only for glibc" in result.stderr
    assert not (tmp_path / "a.out").exists()


@pytest.mark.slow
def test_lua(tmp_path):
    run(SHSTK_CC, need("musl-gcc"), "-c", "-O2", "-DLUA_USE_LINUX", *lua.files(), cwd=tmp_path)
    expected = run(need("lua5.4"), lua.WORKLOAD).stdout
    for flags in musl.LINKS.values():
        run(SHSTK_CC, "musl-gcc", *tmp_path.glob("*.o"), *flags, "-o", tmp_path / "lua")
        assert run(tmp_path / "lua", lua.WORKLOAD, env={"SHSTK_STRICT": "1"}).stdout == expected

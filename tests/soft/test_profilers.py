"""libshstk-backtrace.so, and the recipes of docs/profilers.md."""

import os
import re

import pytest

from support import heaptrack
from support.real_programs import WORKLOADS
from support.runtime import compile_linked, compile_soft
from support.tools import BUILD, ROOT, compile_program, run

SOURCE = "soft/backtraces.c"
LIBRARY = BUILD / "libshstk-backtrace.so"
FLAGS = ["-O2", "-fno-omit-frame-pointer", "-lunwind"]
pytestmark = pytest.mark.native


def places(output):
    """Each frame's module and offset, which do not change from run to run."""
    return re.findall(r"^(\S+\))", output, re.M)


def test_preloaded_it_gives_the_same_frames_even_on_a_smashed_stack(tmp_path):
    program = compile_soft(SOURCE, tmp_path / "program", *FLAGS)
    truth = places(run(program).stdout)
    assert len(truth) >= 2 * 8
    for arguments in [], ["smash"]:
        assert places(run(program, *arguments, env={"LD_PRELOAD": LIBRARY}).stdout) == truth


def test_it_can_be_linked(tmp_path):
    program = compile_soft(SOURCE, tmp_path / "program", LIBRARY, *FLAGS)
    assert places(run(program, "smash").stdout) == places(run(program).stdout) != []


def test_it_falls_back_where_there_is_no_shadow_stack(tmp_path):
    program = compile_program(SOURCE, tmp_path / "program", *FLAGS)
    served = places(run(program, env={"LD_PRELOAD": LIBRARY}).stdout)
    assert served == places(run(program).stdout) != []


def test_it_serves_from_a_hardware_shadow_stack(machine, tmp_path):
    program = compile_linked(
        SOURCE, tmp_path / "program", LIBRARY, "-O2", "-fno-omit-frame-pointer"
    )
    result = machine.run(f"{BUILD}/shstk-run ./program smash", cwd=tmp_path)
    fallen_back = run("./program", cwd=program.parent).stdout
    assert (
        [place.split("/")[-1] for place in places(result.stdout)]
        == [place.split("/")[-1] for place in places(fallen_back)]
        != []
    )


def test_heaptrack_records_the_same_stacks(tmp_path):
    source = WORKLOADS / "library.cc"
    program = compile_soft(source, tmp_path / "program", "-O1", "-g0", "-std=c++20", compiler="g++")
    stacks = [
        heaptrack.stacks(heaptrack.record([program, "containers"], tmp_path / name, preload))
        for name, preload in [("own", ""), ("ours", LIBRARY)]
    ]
    assert stacks[0] == stacks[1] and len(stacks[0]) > 5


def test_the_manuals_lines_for_jemalloc(tmp_path):
    (lines,) = re.findall(r"```c\n(.*?)```", (ROOT / "docs/profilers.md").read_text(), re.S)
    (tmp_path / "main.c").write_text(
        f"""{lines}
        #include <stdio.h>
        #include <string.h>
        int main(void) {{
          const char *name = "heap";
          ((void *volatile *)__builtin_frame_address(0))[1] = (void *)0x41414141;
          printf("%p %p", main, strdup(name));
          fflush(stdout);
          _Exit(mallctl("prof.dump", NULL, NULL, &name, sizeof name));
        }}"""
    )
    flags = ["-O0", "-fno-builtin", "-Wl,--no-as-needed", "-ljemalloc"]
    program = compile_soft(tmp_path / "main.c", tmp_path / "main", *flags)
    settings = {**os.environ, "MALLOC_CONF": "prof:true,lg_prof_sample:0"}
    main = int(run(program, env=settings, cwd=tmp_path).stdout.split()[0], 16)
    traces = re.findall(r"^@ (.*)", (tmp_path / "heap").read_text(), re.M)
    in_main = [
        trace for trace in traces if any(0 < int(pc, 16) - main < 256 for pc in trace.split())
    ]
    assert in_main and not any("0x41414141" in trace for trace in traces)

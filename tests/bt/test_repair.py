"""--repair: a copy in which other tools see the true chain."""

import gzip
import os
import re
import resource
import subprocess

import pytest

from support.cores import MACHINE, PAGE, Core, Segment
from support.crashes import HARDWARE, SOFTWARE, has_slots_below_locals, scenario_names
from support.tools import need, run
from support.traces import SHSTK_BT, all_frames, functions, own_frames, refusal, trace

REPAIR_NOTE = 0x52504152


def gdb_chain(program, core):
    command = [need("gdb"), "-nx", "-batch", "-iex", "set debug-file-directory", program, core]
    shown = run(*command, "-ex", "echo @@", "-ex", "bt").stdout.partition("@@")[2]
    return re.findall(r"^#\d+ +(?:0x\w+ (?:\[PAC\] )?in )?(\w+|\?\?) \(", shown, re.M)


def lldb_chain(program, core):
    command = [need("lldb"), "--no-lldbinit", "--batch", program, "--core", core, "-o", "bt"]
    return re.findall(
        r"frame #\d+: \w+ \S+?`(\w+)", run(*command).stdout.rpartition("(lldb) bt")[2]
    )


def eu_stack_chain(program, core):
    shown = run(need("eu-stack"), "-i", "-e", program, "--core", core, status=None).stdout
    return re.findall(r"^#\d+ +0x\w+ (\w+)", shown, re.M)


def assert_repairs(crash, tool, folder):
    before = crash.core.read_bytes()
    report = trace("--repair", folder / "copy", crash.core, status=0)
    chain = functions(own_frames(all_frames(report)[0]))
    assert crash.core.read_bytes() == before
    assert [name for name in tool(crash.program, folder / "copy") if name in chain] == chain
    return chain


@pytest.mark.parametrize("build", ["gcc-O0", "gcc-frames", "clang-lld", "soft-O0"])
@pytest.mark.parametrize(
    "scenario",
    [
        "zero_overflow",
        "overflow_through_alloca",
        "overflow_in_recursion",
        "handler_after_overflow",
        "valid_address",
    ],
)
def test_gdb_sees_the_chain(crashes, scenario, build, tmp_path):
    assert_repairs(crashes(scenario, build), gdb_chain, tmp_path)
    again = trace("--check", tmp_path / "copy", status=0)
    assert again["threads"][0]["check"]["verdict"] == "intact"
    assert "repaired copy" in again["warnings"][0]


@pytest.mark.parametrize("tool", [gdb_chain, lldb_chain, eu_stack_chain])
@pytest.mark.parametrize(
    ("scenario", "build"),
    [("zero_overflow", "gcc-O0"), ("saved_rbp", "clang-O0"), ("wrong_stack_pointer", "gcc-O0")],
)
def test_each_tool_sees_what_it_could_not(crashes, scenario, build, tool, tmp_path):
    crash = crashes(scenario, build)
    chain = assert_repairs(crash, tool, tmp_path)
    assert [name for name in tool(crash.program, crash.core) if name in chain] != chain


def gdb_chains(program, copies):
    """As gdb_chain for each, from the first thread and without libraries, in one run of GDB."""
    command = [need("gdb"), "-nx", "-batch", "-iex", "set debug-file-directory", program]
    for copy in copies:
        command += ["-ex", f"core-file {copy}", "-ex", "echo @@", "-ex", "bt", "-ex", "echo @@"]
    parts = run(*command).stdout.split("@@")[1::2]
    row = re.compile(r"^#\d+ +(?:0x\w+ (?:\[PAC\] )?in )?(\w+|\?\?) \((?!\) from /)", re.M)
    return [row.findall(part) for part in parts]


@pytest.mark.parametrize("build", HARDWARE + SOFTWARE)
def test_every_copy_that_is_called_repaired_is(crashes, build, tmp_path):
    program, chains, partial = crashes("decoys", build).program, {}, set()
    for name in scenario_names():
        core = crashes(name, build).core
        thread = trace(core)["threads"][0] if core.exists() else None
        if not thread or thread["check"]["verdict"] != "damaged":
            continue
        if run(SHSTK_BT, "--repair", tmp_path / name, core, status=None).returncode:
            partial.add(name)
        else:
            chains[name] = functions(own_frames(thread["frames"]))
    # Nothing brings back a signal's context, or a return address that has no entry. At the return
    # of a realigned frame, GCC's rules misplace RBP.
    assert "overflow_in_handler" in partial or has_slots_below_locals(build)
    assert partial <= {"overflow_in_handler", "nothing_left_after_jump", "realigned_return"}
    assert len(chains) >= 25
    shown = gdb_chains(program, [tmp_path / name for name in chains])
    for (name, chain), in_gdb in zip(chains.items(), shown, strict=True):
        assert [function for function in in_gdb if function in chain] == chain, name
        assert "??" not in in_gdb, name


def test_a_copy_that_would_mend_nothing_is_not_written(crashes, tmp_path):
    core = crashes("wild_stack_pointer").core
    assert "no copy was written" in refusal("--repair", tmp_path / "copy", core)
    assert os.listdir(tmp_path) == []


def test_the_note_lists_exactly_what_changed(crashes, tmp_path):
    path = crashes("zero_overflow", "gcc-O0").core
    trace("--repair", tmp_path / "copy", path)
    expected, copy = Core.read(path), Core.read(tmp_path / "copy")
    note = copy.note(REPAIR_NOTE).data.decode()
    for address, old, new in re.findall(r" at (\w+): (\w+) -> (\w+)", note):
        assert expected.word(int(address, 16)) == int(old, 16)
        expected.set_word(int(address, 16), int(new, 16))
    assert copy.segments == expected.segments
    assert f"register {MACHINE.fp}: 0x0 -> {copy.register(MACHINE.fp):#x}\n" in note


def test_the_copy_is_sparse_even_from_a_compressed_core(crashes, tmp_path):
    core = Core.read(crashes("text_overflow").core)
    core.segments += (Segment(0x1000_0000 + 2 * PAGE * n, PAGE) for n in range(66_000))
    core.segments.append(Segment(0x4000_0000, 64 << 20, hole=(64 << 20) - 8, data=b"the end."))
    plain = core.write(tmp_path / "core")
    packed = tmp_path / "core.gz"
    packed.write_bytes(gzip.compress(plain.read_bytes(), 1))
    for source in plain, packed:
        trace("--repair", tmp_path / "copy", source, status=0)
        status = (tmp_path / "copy").stat()
        assert status.st_blocks * 512 < 8 << 20 < 64 << 20 < status.st_size
        assert status.st_mode & 0o777 == 0o600
        assert trace("--check", tmp_path / "copy", status=0)


def test_it_never_overwrites_its_input(crashes, tmp_path):
    data, core = crashes("text_overflow").core.read_bytes(), tmp_path / "core"
    core.write_bytes(data)
    os.link(core, tmp_path / "hard")
    os.symlink("core", tmp_path / "soft")
    for name in "core", "hard", "soft":
        assert "is the input" in refusal("--repair", tmp_path / name, core)
    with open(core, "rb") as stdin:
        assert "is the input" in refusal("--repair", core, "-", stdin=stdin)
    assert core.read_bytes() == data


def test_a_failure_leaves_nothing_behind(crashes, tmp_path):
    core, copy = crashes("text_overflow").core, tmp_path / "copy"
    with subprocess.Popen(["cat", core], stdout=subprocess.PIPE) as cat:
        assert "pipe" in refusal("--repair", copy, "-", stdin=cat.stdout)
    assert "nothing to repair" in refusal("--repair", copy, crashes("decoys", "plain").core)
    assert "cannot create" in refusal("--repair", tmp_path / "absent" / "copy", core)
    assert "not a regular file" in refusal("--repair", tmp_path, core)
    assert os.listdir(tmp_path) == []

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    copy.write_text("precious")
    assert "cannot write" in refusal("--repair", copy, core, preexec_fn=little_room)
    assert os.listdir(tmp_path) == ["copy"]
    assert copy.read_text() == "precious"

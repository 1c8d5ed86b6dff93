"""Each broken core gives all that is still true, names the cause, and shows nothing wrong."""

import gzip
import lzma
import os
import re
import shutil
import struct
import zlib

import pytest

from support.cores import MACHINE, NT_FILE, PAGE, Core
from support.tools import need, run
from support.traces import (
    SHSTK_BT,
    addresses,
    all_frames,
    assert_chain,
    functions,
    parse_report,
    refusal,
    trace,
)

TOKEN = 1 << 63


def header_with(core, elf_class, machine):
    data = bytearray(core.read_bytes()[:PAGE])
    data[4] = elf_class
    struct.pack_into("<H", data, 18, machine)
    return data


def test_what_is_no_core(crashes, tmp_path):
    crash = crashes("decoys")
    inputs = {
        "empty": b"",
        "text": b"Segmentation fault (core dumped)\n" * 10,
        "unknown data": bytes(range(256)),
        "executable": crash.program.read_bytes(),
        "i386 core": header_with(crash.core, 1, 3),
        "RISC-V core": header_with(crash.core, 2, 243),
        "no CoreDump field": b"ProblemType: Crash\nSignal: 11\n",
    }
    for phrase, data in inputs.items():
        for wrap in bytes, gzip.compress:
            (tmp_path / "input").write_bytes(wrap(data))
            assert phrase in refusal(tmp_path / "input")
    assert "directory" in refusal(tmp_path)
    assert "No such file" in refusal(tmp_path / "absent")


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(item in rest for item in part)


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("scenario", "build"), [("nested_signals", "gcc-O2"), ("other_thread", "soft-O2")]
)
def test_cut_short_anywhere(crashes, scenario, build, wrap, tmp_path):
    core, path = crashes(scenario, build).core, tmp_path / "core"
    data, whole = wrap(core.read_bytes()), addresses(trace(core))
    ends = {int(1.9**n) for n in range(30)} | {len(data) * n // 14 for n in range(1, 14)}
    statuses = set()
    for end in sorted(end for end in {*ends, len(data) - 1} if end < len(data)):
        path.write_bytes(data[:end])
        result = run(SHSTK_BT, "--json", path, status=None)
        statuses.add(result.returncode)
        assert "truncated" in result.stderr, end
        assert "ulimit -c" in result.stderr, end
        if result.returncode != 2:
            report = parse_report(result.stdout)
            assert all(map(is_subsequence, addresses(report), whole)), end
            assert result.returncode == 1 or addresses(report) == whole, end
    assert statuses == {0, 1, 2}


def test_a_gcore_that_lacks_only_its_last_byte(crashes, tmp_path):
    core = crashes("nested_signals", suffix=".gcore").core
    (tmp_path / "core").write_bytes(core.read_bytes()[:-1])
    report = trace(tmp_path / "core")
    assert addresses(report) == addresses(trace(core))
    assert "truncated" in report["warnings"][0]


def test_corrupt_compressed_data(crashes, tmp_path):
    data = bytearray(gzip.compress(crashes("decoys").core.read_bytes()))
    data[-6] ^= 1  # in the checksum
    (tmp_path / "core").write_bytes(data)
    assert "gzip data is corrupt" in trace(tmp_path / "core", status=1)["warnings"][0]


def token_address(core):
    start = core.shadow_pointer
    return next(at for at in range(start, core.segment(start).end, 8) if core.word(at) & TOKEN)


def undump(core):
    core.segment(core.shadow_pointer).data.clear()


def point_at(address):
    return lambda core: setattr(core, "shadow_pointer", address(core))


def aim_token(address):
    def spoil(core):
        core.set_word(token_address(core), TOKEN | address(core))

    return pytest.param(
        spoil, "token", True, marks=pytest.mark.only("x86_64", "Arm's has no target")
    )


@pytest.mark.parametrize(
    ("spoil", "reason", "reaches_handler"),
    [
        (undump, "not dumped", False),
        (point_at(lambda core: 0x1000), "unmapped", False),
        (point_at(lambda core: core.shadow_pointer + 3), "misaligned", False),
        (point_at(lambda core: core.register(MACHINE.sp)), "shadow stack", False),
        (point_at(lambda core: core.shadow_pointer - 8 * PAGE), "corrupt", False),
        aim_token(token_address),
        aim_token(lambda core: core.shadow_pointer),
        aim_token(lambda core: core.register(MACHINE.sp) & -8),
    ],
)
def test_a_spoiled_shadow_stack(crashes, spoil, reason, reaches_handler, tmp_path):
    original = crashes("nested_signals").core
    core = Core.read(original)
    spoil(core)
    report = trace(core.write(tmp_path / "core"), status=1)
    (found,), (whole,) = addresses(report), addresses(trace(original))
    assert found == whole[: len(found)]
    assert ("on_divide" in functions(all_frames(report)[0])) == reaches_handler
    assert reason in report["threads"][0]["incomplete_reason"]
    assert report["threads"][0]["check"]["verdict"] == "unknown"


def test_an_empty_shadow_stack(crashes, tmp_path):
    core = Core.read(crashes("decoys").core)
    core.shadow_pointer = core.segment(core.shadow_pointer).end
    assert functions(all_frames(trace(core.write(tmp_path / "core"), status=0))[0]) == [
        "crash_here"
    ]


def test_a_forged_program_counter_in_a_signal_context(crashes, tmp_path):
    original = crashes("nested_signals").core
    frames = all_frames(trace(original))[0]
    true, other = (
        int(next(f["pc"] for f in frames if f["function"] == name), 16).to_bytes(8, "little")
        for name in ("divide_by_zero", "callback")
    )
    (tmp_path / "core").write_bytes(original.read_bytes().replace(true, other))
    frames = all_frames(trace(tmp_path / "core", status=1))[0]
    assert functions(frames).count("callback") == 1
    assert functions(frame for frame in frames if frame["gap_before"]) == ["on_fault"]


@pytest.mark.parametrize("stand_in", ["nothing", "another build", "a FIFO", "a directory"])
def test_a_program_that_is_not_there(crashes, stand_in, tmp_path):
    crash, path = crashes("text_overflow"), tmp_path / "program"
    if stand_in == "another build":
        shutil.copy(crashes("text_overflow", "gcc-O0").program, path)
    elif stand_in != "nothing":
        (os.mkfifo if stand_in == "a FIFO" else os.mkdir)(path)
    core = Core.read(crash.core)
    core.rename_file(crash.program, path)
    report = trace(core.write(tmp_path / "core"), status=0)
    frames, clean = all_frames(report)[0], all_frames(trace(crash.core))[0]
    assert [(f["module"], f["offset"], f["function"], f["file"]) for f in frames] == [
        (str(path), frame["offset"], None, None) for frame in clean
    ]
    build_id = re.search(r"Build ID: (\w+)", run(need("readelf"), "-n", crash.program).stdout)[1]
    (warning,) = report["warnings"]
    assert str(path) in warning
    assert build_id in warning
    assert functions(all_frames(trace("-e", crash.program, tmp_path / "core"))[0]) == functions(
        clean
    )


@pytest.mark.parametrize("count", [0, 3, 2**40, 2**64 - 1, None])
def test_a_corrupt_list_of_files(crashes, count, tmp_path):
    crash = crashes("through_qsort")
    core = Core.read(crash.core)
    if count is None:
        core.notes.remove(core.note(NT_FILE))
    else:
        struct.pack_into("<Q", core.note(NT_FILE).data, 0, count)
    report = trace("-e", crash.program, core.write(tmp_path / "core"), status=0)
    assert addresses(report) == addresses(trace(crash.core))
    assert any("NT_FILE" in warning for warning in report["warnings"]) == (count is not None)
    assert_chain(all_frames(report)[0], "crash_here compare_and_crash through_qsort main")


@pytest.mark.parametrize(
    ("magic", "offset", "value"),
    [
        (b"SHSTKREG", 0, 0x41414141),
        (b"SHSTKREG", 8, 99),  # the version
        (b"SHSTKREG", 32, "itself"),  # the next block
        (b"SHSTKREG", 32, 0x1000),
        (b"SHSTKSFT", 32, 0x1000),  # the first entry
        (b"SHSTKSFT", 40, 2**62),  # the limit
    ],
)
def test_a_corrupt_registry(crashes, magic, offset, value, tmp_path):
    original = crashes("decoys", "soft-O2").core
    core = Core.read(original)
    (block,) = core.find(magic)
    core.set_word(block + offset, block if value == "itself" else value)
    report = trace(core.write(tmp_path / "core"))
    assert addresses(report) == addresses(trace(original))
    assert "corrupt" in report["warnings"][0]


def test_controls_are_escaped(crashes, tmp_path):
    crash = crashes("decoys")
    hostile = b"\x1b[2J\x07\xc2\x9b\xff\xed\xa0\x80"
    program = os.fsdecode(bytes(tmp_path) + b"/" + hostile + b"\n")
    with open(program, "wb") as out:
        out.write(crash.program.read_bytes().replace(b"crash_here\0", hostile[:9] + b"\0\0"))
    core = Core.read(crash.core)
    core.rename_file(crash.program, os.fsencode(program))
    path = core.write(tmp_path / "core\x1b")
    outputs = [run(SHSTK_BT, *flags, path, text=False) for flags in (["--compare"], ["--json"])]
    os.unlink(program)
    outputs += [run(SHSTK_BT, name, text=False, status=None) for name in (path, program)]
    for result in outputs:
        shown = (result.stdout + result.stderr).decode()
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", shown)
        assert "\\xff" in shown
    frame = all_frames(parse_report(outputs[1].stdout))[0][0]
    assert frame["function"] == "\x1b[2J\x07\x9b\\xff\\xed"


def test_limits(crashes, tmp_path):
    data = bytearray(crashes("decoys").core.read_bytes())
    struct.pack_into("<Q", data, 64 + 32, 1 << 40)  # the size of the notes
    (tmp_path / "notes").write_bytes(data)
    assert "limit of 512 MiB" in refusal(tmp_path / "notes")

    wide = run(need("zstd"), "-c", "--long=30", input=bytes(data), text=False).stdout
    (tmp_path / "window").write_bytes(wide)
    assert "limit of 256 MiB" in refusal(tmp_path / "window")

    xz = bytearray(lzma.compress(data, preset=0))
    xz[16] = 38  # a dictionary of 2 GiB
    struct.pack_into("<I", xz, 20, zlib.crc32(xz[12:20]))
    (tmp_path / "window").write_bytes(xz)
    assert "limit of 256 MiB" in refusal(tmp_path / "window")

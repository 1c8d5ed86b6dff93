"""The log filter: what it names, what it leaves alone, and that it streams."""

import random
import re
import subprocess
from pathlib import Path

import pytest

from support.symbols import (
    SOURCES,
    SYMBOLIZE,
    build,
    build_id,
    element,
    inlined_chain,
    logged_chain,
    module_table,
    read_line,
    symbol_address,
    trace_log,
)
from support.tools import need, run

BASE = 0x555555554000
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build("calls.c", tmp_path_factory.mktemp("log") / "calls")


@pytest.fixture(scope="module")
def table(program):
    return module_table(program.path, build_id(program.path))


@pytest.fixture(scope="module")
def frame(program):
    return element("bt", 7, hex(BASE + program.offsets["inlined"]), "ra")


def filtered(log, *options, warning=None):
    """The output for a log, with no translation of its bytes on the way."""
    result = run(SYMBOLIZE, *options, input=log.encode("latin-1"), text=False)
    assert warning.encode() in result.stderr if warning else not result.stderr
    return result.stdout.decode("latin-1")


def calls():
    return [f"{name} at {SOURCES}/calls.c:{line}" for name, line in inlined_chain()]


def frame_lines(program):
    heading = f"#7  0x{BASE + program.offsets['inlined']:016x} in "
    marks = [" [inlined]", " [inlined]", ""]
    return [heading + call + mark for call, mark in zip(calls(), marks, strict=True)]


def test_first_release_format(tmp_path):
    """Logs outlive releases. Add samples of later formats; never change this one."""
    (tmp_path / "opt").mkdir()
    link = ["-shared", "-nostdlib", "-Wl,-Ttext=0x1000,--build-id=0x5e1f0123456789ab"]
    source = ["-g", f"-fdebug-prefix-map={SOURCES}=/src", "fixed.s"]
    run(need("gcc"), *link, *source, "-o", tmp_path / "opt" / "my:server", cwd=SOURCES)
    output = run(SYMBOLIZE, "--sysroot", tmp_path, "--hide-modules", HERE / "format-1.log").stdout
    assert output == (HERE / "format-1.named").read_text()


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("prefix", ["", "  ", "2031-02-03T04:05:06Z [pid 7] {x} caf\xe9: "])
def test_prefixes_and_endings(program, table, frame, prefix, ending):
    def lines(*texts):
        return "".join(prefix + text + ending for text in texts)

    before = "\xef\xbb\xbf" + lines(*table.splitlines(), "warning")
    expected = before + lines(*frame_lines(program), "done")
    assert filtered(before + lines(frame, "done")) == expected


def test_frames_within_a_line_stay_on_it(program, table, frame):
    named = f"#7  0x{BASE + program.offsets['inlined']:016x} in " + ", inlined in ".join(calls())
    line = '{"level": "warn", "trace": "FRAME\\nFRAME"}\n'
    assert filtered(table + line.replace("FRAME", frame)) == table + line.replace("FRAME", named)


def test_return_address_and_program_counter(program, table):
    entry = hex(BASE + symbol_address(program.path, "outer"))
    for kind, exact in [(["pc"], True), (["ra"], False), ([], False)]:
        assert (" in outer " in filtered(table + element("bt", 0, entry, *kind))) == exact
    assert f"at {entry} in outer at " in filtered(f"{table}at {element('pc', entry)}.")


@pytest.mark.only("x86_64", "on Arm it is in the vDSO")
def test_signal_restorer_is_not_a_return_address(tmp_path):
    static = build("calls.c", tmp_path / "static", "-static", "-Wl,-u,sigaction")
    table = module_table(static.path, build_id(static.path), 0).replace("0x100000", "0x1000000")
    restorer = element("bt", 0, hex(symbol_address(static.path, "__restore_rt")), "ra")
    assert logged_chain(filtered(table + restorer)) == [("__restore_rt", None)]


def test_every_other_byte_is_copied(table, frame):
    noise = random.Random(1).randbytes(500_000).decode("latin-1")
    almost = [
        "{{{bt}}} {{{bt:1:}}} {{{bt:1:zz}}} {{{bt:1:0x10:xx}}} {{{bt:1:0x10000000000000000}}}",
        "{{{data:0x555555555000}}} {{{}}} }}}{{{ {{{template}}} 0x555555555100",
        frame[:-1],
    ]
    log = table + noise + "\n".join(almost) + "\n" + "x" * 300_000 + frame[:-5]
    assert filtered(log, warning="malformed or cut short") == log


def test_last_line_without_an_ending(program, table, frame):
    assert filtered(table + frame) == table + "\n".join(frame_lines(program))


@pytest.mark.parametrize("shift", range(-40, 3, 3))
def test_element_across_the_end_of_the_buffer(table, frame, shift):
    filler = "." * (128 * 1024 + shift)
    named = filtered(f"{table}{frame}.")[len(table) : -1]
    assert filtered(table + filler + frame + filler) == table + filler + named + filler


def test_several_runs(program, tmp_path):
    other = build("calls.c", tmp_path / "other", "-O0")
    first, second = trace_log(program), trace_log(other, base=0x7F0000000000)
    killed = first[:-12]
    stale = first.splitlines()[-1]
    output = filtered(first + killed + second + stale, warning="cut short")
    assert logged_chain(output) == inlined_chain() * 2 + [(None, None)]


def test_later_mapping_replaces_an_earlier(program, table, frame):
    data = element("mmap", hex(BASE), "0x100000", "load", 0, "rw", "0x0")
    output = filtered(
        table + data + "\n" + frame, warning="line 5 has an address in no known module"
    )
    assert logged_chain(output) == [(None, None)]
    again = element("module", 0, program.path, "elf", "abcd")
    assert logged_chain(run(SYMBOLIZE, input=table + again + frame).stdout) == [(None, None)]


def test_hiding_module_tables(program, table, frame):
    log = "".join(f"12:00 {line}\n" for line in ["start", *table.splitlines(), frame])
    expected = "".join(f"12:00 {line}\n" for line in ["start", *frame_lines(program)])
    assert filtered(log, "--hide-modules") == expected


def test_trace_without_a_table(frame):
    result = run(SYMBOLIZE, input=frame)
    assert logged_chain(result.stdout) == [(None, None)]
    assert "no module table" in result.stderr


@pytest.mark.parametrize(
    ("log", "advice"),
    [("log\n".encode("utf-16"), b"iconv"), (b"\x1f\x8b\x08", b"zcat"), (b"\x7fELF\x02", b"-e")],
)
def test_input_that_is_no_text(log, advice):
    result = run(SYMBOLIZE, input=log, text=False)
    assert result.stdout == log
    assert advice in result.stderr


def start_filter():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([SYMBOLIZE, "--hide-modules"], bufsize=0, **pipes)


def test_each_line_comes_out_as_it_arrives(program, table, frame):
    with start_filter() as process:
        process.stdin.write(f"hello\n{table}{frame[:9]}".encode())
        assert read_line(process) == "hello"
        process.stdin.write(f"{frame[9:]}\n".encode())
        assert [read_line(process) for _ in range(3)] == frame_lines(program)


def test_program_that_is_overwritten_meanwhile(tmp_path):
    old, new = build("calls.c", tmp_path / "old"), build("calls.c", tmp_path / "new", "-O0")
    old_log, new_log = trace_log(old), trace_log(new, old.path)
    with start_filter() as process:
        process.stdin.write(old_log.encode())
        assert " in innermost " in read_line(process)
        old.path.write_bytes(new.path.read_bytes())
        rest, _ = process.communicate((old_log + new_log).encode())
    assert logged_chain(rest.decode()) == [*inlined_chain()[1:], (None, None), *inlined_chain()]


def test_memory_does_not_grow_with_the_log(program):
    def peak_after(runs):
        for number in runs:
            name = f"{program.path.parent}{'/' * (number % 40)}{'/.' * (number // 40)}/calls"
            process.stdin.write(trace_log(program, name).encode())
            assert logged_chain("".join(read_line(process) + "\n" for _ in range(3)))[2][1]
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1])

    if "__asan_init" in run("nm", SYMBOLIZE).stdout:
        pytest.skip("needs a build without AddressSanitizer, which holds on to freed memory")
    with start_filter() as process:
        assert peak_after(range(600)) * 1.5 > peak_after(range(600, 1800))

"""The extension on core files."""

import os
import pty
import re
import shutil
import subprocess

import pytest

from support.cores import Core
from support.crashes import NEEDS_SLOT_ABOVE, TEXT_OVERFLOW
from support.debugger import EXTENSION, bt_names, debug, gdb_arguments
from support.tools import ARCH
from support.traces import all_frames, functions, parse_report, text, trace


def test_loading_is_silent_and_help_and_completion_work(gdb):
    start, again, help_text, *completions, loaded, no_stack, wrong = debug(
        gdb,
        [
            f"source {EXTENSION}",
            "help info shstk-bt",
            "complete info shstk-bt -a",
            "complete info shstk-bt -all -c",
            "python print('libshstk' in open('/proc/self/maps').read())",
            "info shstk-bt",
            "info shstk-bt -c",
        ],
    )
    assert start == again == ""
    assert "Usage: info shstk-bt" in help_text
    assert completions == [
        "info shstk-bt -all\n",
        "info shstk-bt -all -check\ninfo shstk-bt -all -compare\n",
    ]
    assert loaded == "False\n"
    assert no_stack.startswith("No stack.")
    assert wrong.startswith("Cannot make sense of '-c'")


@pytest.mark.parametrize(
    ("scenario", "build", "suffix"),
    [
        ("other_thread", "gcc-O2", ".core"),
        ("other_thread", "gcc-O2", ".gcore"),
        ("nested_signals", "clang-lld", ".core"),
        ("zero_overflow", "gcc-static", ".core"),
        ("text_overflow", "soft-O2", ".core"),
        ("null_call", "plain", ".core"),
    ],
)
def test_the_same_answer_as_shstk_bt(gdb, crashes, scenario, build, suffix):
    crash = crashes(scenario, build, suffix)
    commands = ["info shstk-bt -all -json -compare", "info shstk-bt -all -check 4"]
    _, as_json, as_text = debug(gdb, commands, crash.program, crash.core)
    assert parse_report(as_json) == trace("--compare", crash.core)
    assert as_text == text("--check", "-n4", crash.core, status=None)


def test_threads_and_the_selection(gdb, crashes):
    crash = crashes("other_thread")
    commands = ["thread apply all info shstk-bt", "thread 2", "up", "info shstk-bt -json"]
    commands += ["info shstk-bt -all", "frame"]
    _, each, _, up, second, _, frame = debug(gdb, commands, crash.program, crash.core)
    assert (each.count("in receiver at"), each.count("in other_thread at")) == (1, 1)
    assert parse_report(second)["threads"] == trace(crash.core)["threads"][1:]
    assert frame == up


@pytest.mark.native  # It needs libc's debug file.
def test_it_follows_the_sysroot_and_takes_odd_paths_as_text(gdb, crashes, tmp_path):
    crash = crashes("through_qsort")
    libc = next(f["module"] for f in all_frames(trace(crash.core))[0] if "libc" in f["module"])
    core = Core.read(crash.core)
    core.rename_file(libc.encode(), b"/moved/libc.so.6")
    path = core.write(tmp_path / "it's\na `core', \udcff")
    (tmp_path / "moved").mkdir()
    shutil.copy(libc, tmp_path / "moved")
    commands = ["info shstk-bt -json", f"set sysroot {tmp_path}", "info shstk-bt -json"]
    elsewhere = [f"set sysroot {tmp_path / 'moved'}"]
    *_, before, _, after = debug(gdb, commands, crash.program, path, before=elsewhere)
    assert "/moved/libc.so.6" in parse_report(before)["warnings"][0]
    assert parse_report(after)["warnings"] == []
    assert any("qsort_r" in name for name in functions(all_frames(parse_report(after))[0]))


@pytest.mark.parametrize("build", ["gcc-O2", "soft-O2"])
def test_opening_a_smashed_core_says_what_was_refused(gdb, crashes, build):
    smashed, sound = crashes("text_overflow", build), crashes("decoys", build)
    (shown,) = debug(gdb, [], smashed.program, smashed.core, before=["set shstk-unwind off"])
    (line,) = (line for line in shown.splitlines() if line.startswith("shstk:"))
    assert TEXT_OVERFLOW[0] in line
    assert "info shstk-bt" in line
    assert "shstk:" not in debug(gdb, [], sound.program, sound.core)[0]


@pytest.mark.parametrize(
    "build",
    ["gcc-O0", "gcc-O2", "clang-O0", "soft-O0"] if ARCH == "x86_64" else ["clang-O0", "soft-clang"],
)
def test_the_unwinder_reads_a_variable_above_the_damage(gdb, crashes, build):
    crash = crashes("text_overflow", build)
    commands = ["bt", "set shstk-unwind on", "bt", "frame function text_overflow", "info locals"]
    commands += ["set shstk-unwind off", "bt"]
    _, before, notice, after, _, variables, _, again = debug(
        gdb, commands, crash.program, crash.core, before=["set shstk-unwind off"]
    )
    assert "text_overflow" not in bt_names(before)
    assert f"covers frame #{bt_names(after).index('read_name')} (read_name)" in notice
    assert bt_names(after)[-3:] == ["read_name", "text_overflow", "main"]
    assert variables == "order_number = 4711\n"
    assert bt_names(again) == bt_names(before)


# As tests/programs/bt makes these calls, innermost first, between crash_here and the scenario.
CHAINS = {
    ("inlined_overflow", "gcc-O2"): "inlined_owner holds_inlined",
    ("overflow_in_recursion", "gcc-frames"): "overflow_outwards" + " descend" * 10,
    ("overflow_through_alloca", "clang-lld"): "overflow_outwards variable_frame",
    ("handler_after_overflow", "gcc-O0"): "last_words" + " read_name" * (ARCH == "x86_64"),
    ("saved_rbp", "clang-O0"): "spoil_saved_rbp",
    ("no_rules", "gcc-O2"): "callback without_rules",
    ("variable_frames", "gcc-O2"): "callback realigned many_arguments",
}


@pytest.mark.parametrize(("scenario", "build"), CHAINS)
def test_the_unwinder_gives_the_true_chain(gdb, crashes, scenario, build):
    crash = crashes(scenario, build)
    shown = debug(gdb, ["bt"], crash.program, crash.core, before=["set shstk-unwind on"])[1]
    assert bt_names(shown) == ["crash_here", *CHAINS[scenario, build].split(), scenario, "main"]


@NEEDS_SLOT_ABOVE
def test_a_lost_register_is_not_guessed(gdb, crashes):
    crash = crashes("inlined_overflow")
    commands = ["set shstk-unwind on", "frame function main", "info registers rbx rsp"]
    rbx, rsp = debug(gdb, commands, crash.program, crash.core)[-1].splitlines()
    assert "<not saved>" in rbx
    assert "0x7f" in rsp


@pytest.mark.parametrize(
    ("scenario", "chain", "notice"),
    [
        *(
            pytest.param(*row, marks=NEEDS_SLOT_ABOVE)
            for row in (
                ("demo", "parse_name parse_line load_config main", "#3 (main) had to be deduced"),
                (
                    "several_calls",
                    "smash_for_twice call_twice main",
                    "#1 (call_twice) made one of several",
                ),
                ("two_callers", "smash_for_either", "the backtrace ends at frame #0"),
            )
        ),
        ("wild_return", "?? call_once main", "a function returned to frame #0"),
    ],
)
def test_the_unwinder_with_no_shadow_stack(gdb, unshadowed, scenario, chain, notice):
    crash = unshadowed(scenario)
    commands = ["set shstk-unwind on", "bt", "info shstk-bt -json"]
    _, notices, shown, as_json = debug(gdb, commands, crash.program, crash.core)
    assert notice in notices
    assert bt_names(shown) == chain.split()
    assert parse_report(as_json) == trace(crash.core)


def test_explain(gdb, unshadowed):
    crash = unshadowed("two_callers")
    _, shown = debug(gdb, ["info shstk-bt -explain"], crash.program, crash.core)
    assert "Words that recovery considered" in shown and "Taken: " in shown


def test_an_uncertain_line_gets_a_notice_in_any_thread(gdb, unshadowed):
    crash = unshadowed("in_thread")
    commands = ["thread 2", "set shstk-unwind on", "thread apply 1 bt"]
    start, _, notices, shown = debug(
        gdb, commands, crash.program, crash.core, before=["set shstk-unwind on"]
    )
    assert "call_twice made one of several calls" in start
    assert notices == ""
    assert "in thread 1 made one of several calls" in shown


def test_styles_on_a_terminal(gdb, crashes):
    crash = crashes("decoys")
    ours, theirs = pty.openpty()
    command = [
        word for word in gdb_arguments(gdb, [], crash.program, crash.core) if word != "-batch"
    ]
    environment = {"TERM": "xterm", "PATH": os.environ["PATH"], "DEBUGINFOD_URLS": ""}
    with subprocess.Popen(
        [*command, "-q", "-iex", "set pagination off"],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        env=environment,
    ):
        os.write(ours, b"set style function foreground magenta\ninfo shstk-bt\nquit\n")
        shown = b""
        while b"Stack intact" not in shown and b"Undefined" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert re.search(rb"in \x1b\[35[;\d]*mdecoys\x1b", shown)

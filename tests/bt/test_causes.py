"""Why the program died: each kind of cause, and silence where the evidence is lacking."""

import shutil
import subprocess

import pytest

from support.debugger import debug
from support.runtime import compile_soft
from support.tools import ARCH, BUILD, compile_program, line_of, need, run, system_libraries
from support.traces import SHSTK_BT, functions, parse_report, text, trace

pytest_plugins = ["support.native_cores"]

SOURCE = "causes/deaths.c"
ASSERTION = "assertion: Assertion `zero == 1' failed."
WILD = "0x4141414141414141"
WILD_CODE = "0x41414141414141" if ARCH == "aarch64" else WILD  # its jumps drop the top byte


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return compile_program(SOURCE, tmp_path_factory.mktemp("plain") / "deaths", "-O2")


@pytest.fixture(scope="module")
def soft(tmp_path_factory):
    return compile_soft(SOURCE, tmp_path_factory.mktemp("soft") / "deaths", "-O2")


@pytest.fixture
def cause(dump, soft):
    def find(death, program=soft):
        return trace(dump(program, death))["cause"]

    return find


def names(calls):
    return sorted(call["function"] for call in calls)


@pytest.mark.parametrize(
    ("death", "kind", "access", "address", "marker", "on_x86", "on_arm"),
    [
        ("null_read", "bad-access", "read", "0x8", None, "mov", "ldr"),
        ("null_write", "bad-access", "write", "0x8", None, "mov", "str"),
        ("constant_write", "bad-access", "write", ..., None, "mov", "strb"),
        ("wild_read", "bad-access", "read", WILD, None, "mov", "ldr"),
        ("copy_from_null", "bad-access", "read", "0x0", "move", "rep movsb", "ldr"),
        ("copy_to_null", "bad-access", "write", "0x0", "move", "rep movsb", "str"),
        ("past_file_end", "bad-access", "read", ..., None, "mov", "ldr"),
        ("underrun", "bad-access", "write", ..., None, "mov", "st"),
        ("caught_write", "bad-access", "write", "0x8", "null_write", "mov", "str"),
        ("misaligned", "misaligned-access", "write", ..., None, "movaps", "stlr"),
        pytest.param(
            *("division", "division-by-zero", None, None, None, "idiv", None),
            marks=pytest.mark.only("x86_64", "no division faults on AArch64"),
        ),
        ("trap", "instruction", None, None, None, "ud2", "brk"),
        ("null_call", "bad-call", None, "0x0", "call", "call *", "blr"),
        ("call_into_data", "bad-call", None, ..., "call", "call *", "blr"),
        ("wild_call", "bad-call", None, WILD_CODE, "call", "call *", "blr"),
        ("null_member", "bad-call", None, "0x0", "call_member", "call *0x18(", "blr"),
        ("null_tail_call", "bad-jump", None, "0x0", "pass_on", "jmp *", "br"),
    ],
)
def test_the_guilty_instruction(cause, death, kind, access, address, marker, on_x86, on_arm):
    found = cause(death)
    assert (found["kind"], found["access"]) == (kind, access)
    assert address in (..., found["address"])
    assert found["instruction"]["line"] == line_of(SOURCE, marker or death)
    assert found["instruction"]["text"].startswith(on_arm if ARCH == "aarch64" else on_x86)
    assert found["in_handler"] == death.startswith("caught")


def test_a_pointer_in_a_page_that_was_never_written(cause, plain):
    assert cause("null_tail_call", plain)["instruction"]["function"] == "pass_on"


def test_a_return_is_not_taken_for_a_call(cause, plain):
    found = cause("return_to_null", plain)
    assert (found["kind"], found["instruction"]) == ("bad-jump", None)


@pytest.mark.parametrize(
    "death", ["ping", "thread_recursion", "context_recursion", "caught_recursion"]
)
def test_a_recursion_that_exhausts_the_stack(dump, soft, death):
    report = trace(dump(soft, death))
    assert report["cause"]["kind"] == "stack-exhausted"
    stack = report["cause"]["stack"]
    assert names(stack["recursion"]) == ["ping", "pong"]
    assert stack["depth"] == len(report["threads"][0]["frames"])
    assert stack["size"] == (None if death == "context_recursion" else 256 << 10)


def test_one_frame_that_exhausts_the_stack(cause):
    stack = cause("large_frame")["stack"]
    assert (stack["large_frame"]["function"], stack["recursion"]) == ("large_frame", [])
    assert stack["large_frame_size"] >> 20 == 64


def test_glibcs_messages(cause):
    assert cause("assertion")["message"].endswith(ASSERTION)
    assert cause("double_free")["message"].startswith("free(): double free detected")


@pytest.mark.parametrize("death", ["abort", "stale_message", "two_messages", "sent_signal"])
def test_no_cause_without_evidence(dump, soft, death):
    core = dump(soft, death)
    assert trace(core)["cause"] is None
    assert "Cause" not in text(core)


def test_a_message_needs_no_symbols(cause, tmp_path):
    static = compile_program(SOURCE, tmp_path / "static", "-O2", "-static", "-s")
    assert cause("assertion", static)["message"].endswith(ASSERTION)


def test_a_message_in_a_large_piped_core(dump, soft):
    core = dump(soft, "assertion_in_large_heap")
    with subprocess.Popen(["cat", core], stdout=subprocess.PIPE) as pipe:
        assert trace("-", stdin=pipe.stdout)["cause"]["message"].endswith(ASSERTION)
    core.unlink()


def test_a_message_stays_text(dump, soft):
    words = '\033[2J%s"\nThread 1 crashed\u202e'
    core = dump(soft, "given_text", words)
    assert words in trace(core)["cause"]["message"]
    escaped = '\\x1b[2J%s"\n  | Thread 1 crashed\\xe2\\x80\\xae'
    assert escaped in text(core)
    assert escaped in debug(need("gdb"), ["info shstk-bt"], soft, core)[1]


def test_the_text_opens_with_the_cause_and_shortens_paths(dump, soft):
    shown = text(dump(soft, "null_call"))
    _, signature, _, summary, instruction, _, heading = shown.splitlines()[:7]
    assert signature.startswith("Signature: ")
    assert summary == "Cause: null_call made a call through a null pointer."
    assert instruction.endswith(f"deaths.c:{line_of(SOURCE, 'call')}")
    assert heading.startswith("Thread")
    assert "/../" not in shown


def test_only_the_crashed_thread_has_a_cause(dump, soft):
    core = dump(soft, "thread_recursion")
    bystander = trace("-n", "1", core)["threads"][1]["tid"]
    assert trace("-t", str(bystander), core)["cause"] is None


@pytest.mark.native
def test_in_gdb_on_a_process(soft):
    commands = ["run assertion", "info shstk-bt -json", "run null_call", "info shstk-bt -json"]
    shown = debug(need("gdb"), commands, soft, before=["set confirm off"])
    assert parse_report(shown[2])["cause"]["message"].endswith(ASSERTION)
    assert parse_report(shown[4])["cause"]["instruction"]["function"] == "null_call"


@pytest.mark.native
def test_in_gdb_another_threads_message_is_not_shown(soft):
    commands = ["handle SIGABRT nostop", f"tbreak deaths.c:{line_of(SOURCE, 'replaced')}"]
    commands += ["run two_messages", "handle SIGABRT stop", "continue", "info shstk-bt -json"]
    report = parse_report(debug(need("gdb"), commands, soft)[-1])
    assert "assertion" in functions(report["threads"][0]["frames"])
    assert (report["signal"]["name"], report["cause"]) == ("SIGABRT", None)


def test_with_a_hardware_shadow_stack(machine, plain, tmp_path):
    shutil.copy(plain, tmp_path)
    kinds = {
        "assertion": "abort-message",
        "null_call": "bad-call",
        "ping": "stack-exhausted",
        "caught_write": "bad-access",
    }
    script = "ulimit -s 128\n" + "".join(
        f"{BUILD}/shstk-run ./deaths {name}; mv core {name}.core\n" for name in kinds
    )
    machine.run(script, cwd=tmp_path)
    for name, kind in kinds.items():
        report = trace(tmp_path / f"{name}.core", status=0)
        assert report["cause"]["kind"] == kind


def test_a_real_interpreter_that_reports_its_own_crash(dump, tmp_path):
    python = shutil.copy(system_libraries().parents[1] / "bin/python3", tmp_path / "python3")
    found = trace(dump(python, "-Xfaulthandler", "-c", "import ctypes; ctypes.string_at(16)"))[
        "cause"
    ]
    assert (found["access"], found["address"], found["in_handler"]) == ("read", "0x10", True)


@pytest.mark.native
def test_advice_fits_the_program(dump, plain, tmp_path):
    assert "run the program under shstk-run" in text(dump(plain, "abort"), status=1)
    shell = shutil.copy("/bin/sh", tmp_path / "sh")
    script = f"LD_PRELOAD={BUILD}/libshstk.so SHSTK_ENABLE=0 exec {plain} abort"
    shown = run(SHSTK_BT, dump(shell, "-c", script), status=1).stdout
    assert "had shstk's runtime" in shown
    assert "under shstk-run" not in shown

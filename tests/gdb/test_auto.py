"""With nothing set, GDB's own backtrace is the true one, through each of its interfaces."""

import json
import re
import subprocess

import pytest

from support.crashes import NEEDS_SLOT_ABOVE, compile_scenarios
from support.debugger import EXTENSION, bt_names, debug, debug_on, gdb_arguments
from support.tools import BUILD, compile_program, run

STEPPED_IN = "some callers come from shstk"
SMASHED = ["read_name", "text_overflow", "main"]
IS_CALLED = "python print(sys.modules['shstk_gdb'].unwinder.UNWINDER.enabled)"
OFF = ["set shstk-unwind off"]

pytestmark = pytest.mark.native


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_scenarios("soft-O0", tmp_path_factory.mktemp("auto") / "crash")


@NEEDS_SLOT_ABOVE
def test_a_core_needs_no_setting(gdb, crashes):
    crash = crashes("text_overflow", "soft-O0")
    commands = ["show shstk-unwind", "bt", *OFF, "bt", "set shstk-unwind auto", "bt"]
    start, setting, shown, _, own, _, again = debug(gdb, commands, crash.program, crash.core)
    assert setting.endswith("is auto.\n")
    assert start.count(STEPPED_IN) == 1
    assert "shstk:" not in shown
    assert bt_names(shown)[-3:] == bt_names(again)[-3:] == SMASHED
    assert "text_overflow" not in bt_names(own)


@NEEDS_SLOT_ABOVE
def test_it_may_be_loaded_after_the_crash(gdb, crashes, program):
    crash = crashes("text_overflow", "soft-O0")
    for start in ([crash.program, crash.core], [program, "-ex", "run text_overflow"]):
        shown = run(gdb, "-nx", "-batch", *start, "-x", EXTENSION, "-ex", "bt").stdout
        assert bt_names(shown)[-3:] == SMASHED
        assert shown.count(STEPPED_IN) == 1


@NEEDS_SLOT_ABOVE
def test_it_acts_at_a_fatal_signal_and_at_no_other_stop(gdb, program):
    loaded = "python print('libshstk-trace' in open('/proc/self/maps').read())"
    steps = ["break read_name", "run text_overflow", "next", "bt", IS_CALLED, loaded]
    crash = ["continue", "print (int) getpid()", "bt", "run text_overflow", IS_CALLED]
    shown = debug(gdb, [*steps, *crash], program, before=["python import sys"])
    *stepping, is_called, is_loaded, stop, _, backtrace, restart, is_called_again = shown
    assert "shstk:" not in "".join(stepping) + restart
    assert is_called == is_loaded == is_called_again == "False\n"
    assert stop.count(STEPPED_IN) == 1
    assert bt_names(backtrace)[-3:] == SMASHED


@NEEDS_SLOT_ABOVE
def test_with_no_shadow_stack(gdb, unshadowed):
    crash = unshadowed("demo")
    chain = ["parse_name", "parse_line", "load_config", "main"]
    start, shown = debug(gdb, ["bt"], crash.program, crash.core)
    assert "had to be deduced" in start
    assert bt_names(shown) == chain
    assert bt_names(debug(gdb, ["run", "bt"], crash.program)[-1]) == chain


def frame_lines(shown):
    return [line for line in shown.splitlines() if re.match(r"#\d", line)]


@pytest.mark.parametrize(
    ("compiler", "entry", "chain"),
    [
        ("gcc", "straight", "spoil victim last left straight main"),
        ("gcc", "either", "spoil victim last main"),
        ("clang", "straight", "spoil victim last left straight main"),
    ],
)
def test_tail_calls_are_as_on_a_repaired_core(gdb, machine, tmp_path, compiler, entry, chain):
    flags = "-O2", "-gdwarf-4" if compiler == "clang" else "-gdwarf-5", f"-DENTRY={entry}"
    crash = compile_program("gdb/tail_calls.c", tmp_path / "crash", *flags, compiler=compiler)
    machine.run(f"ulimit -c unlimited; {BUILD}/shstk-run ./crash", cwd=tmp_path)
    core = tmp_path / "core"
    run(BUILD / "shstk-bt", "--repair", tmp_path / "repaired", core)
    shown = debug(gdb, ["bt"], crash, core)[1]
    repaired = debug(gdb, ["bt"], crash, tmp_path / "repaired", before=OFF)[1]
    assert bt_names(shown) == chain.split()
    assert frame_lines(shown) == frame_lines(repaired)


def test_tail_calls_with_a_hardware_shadow_stack(gdb, machine, tmp_path):
    compile_program("gdb/tail_calls.c", tmp_path / "crash", "-O2", "-DENTRY=straight")
    commands = ["run", "bt", "info shstk-bt -json"]
    _, stop, shown, report = debug_on(
        machine, tmp_path, gdb, commands, "--args", BUILD / "shstk-run", "./crash"
    )
    assert json.loads(report)["threads"][0]["shadow_stack"]["kind"] == "hardware"
    assert STEPPED_IN in stop
    assert bt_names(shown) == ["spoil", "victim", "last", "left", "straight", "main"]


@pytest.mark.parametrize("launcher", [None, BUILD / "shstk-cc"], ids=["plain", "software"])
def test_an_intact_stack_is_left_to_gdb(gdb, dump, tmp_path, launcher):
    crash = compile_program("gdb/intact.c", tmp_path / "crash", "-O2", launcher=launcher)
    core = dump(crash)
    commands = ["thread apply all bt -full", "frame function main", "info registers"]
    shown = debug(gdb, commands, crash, core)
    assert {"crash", "inlined", "jumps", "wait_forever"} <= {*bt_names(shown[1])}
    assert "<signal handler called>" in shown[1]
    assert shown == debug(gdb, commands, crash, core, before=OFF)


@pytest.mark.parametrize("build", ["plain", "soft-O2", "gcc-O2"])
def test_a_call_through_a_null_pointer_is_left_to_gdb(gdb, crashes, build):
    crash = crashes("null_call", build)
    shown = debug(gdb, ["bt -full"], crash.program, crash.core)
    assert bt_names(shown[1])[-2:] == ["null_call", "main"]
    assert shown == debug(gdb, ["bt -full"], crash.program, crash.core, before=OFF)


def test_a_crash_in_a_call_from_gdb_is_left_to_gdb(gdb18, tmp_path):
    crash = compile_program("gdb/intact.c", tmp_path / "crash", "-O0")
    commands = ["break jumps", "run", "call crash(1)", "bt"]
    *_, stop, shown = debug(gdb18, commands, crash)
    assert "shstk:" not in stop
    assert "<function called from gdb>" in shown
    assert bt_names(shown) == ["crash", "jumps", "main"]


def test_a_caller_of_code_without_cfi(gdb, crashes):
    crash = crashes("no_rules", "gcc-O2")
    start, shown = debug(gdb, ["bt"], crash.program, crash.core)
    assert STEPPED_IN in start
    assert bt_names(shown) == ["crash_here", "callback", "without_rules", "no_rules", "main"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_stack_with_no_cfi_and_no_shadow_stack(gdb, dump, tmp_path, compiler):
    flags = "-O2", "-g0", "-fno-asynchronous-unwind-tables", "-fno-optimize-sibling-calls"
    crash = compile_program("gdb/intact.c", tmp_path / "crash", *flags, compiler=compiler)
    core, chain = dump(crash), ["crash", "handler", "realigned", "jumps", "main"]

    def own_names(shown):
        return [name for name in bt_names(shown) if name in chain]

    start, shown = debug(gdb, ["bt"], crash, core)
    assert STEPPED_IN in start
    assert own_names(shown) == chain
    assert bt_names(shown)[-3:] == chain[-3:]
    if compiler == "gcc":  # GDB 18 guesses right for Clang's code.
        assert bt_names(shown) != bt_names(debug(gdb, ["bt"], crash, core, before=OFF)[1])
    live = debug(gdb, ["handle SIGUSR1 nostop", "run", "bt"], crash)[-1]
    assert bt_names(live) == bt_names(shown)


@NEEDS_SLOT_ABOVE
@pytest.mark.parametrize("is_live", [False, True])
def test_through_the_machine_interface(gdb, crashes, program, is_live):
    crash = crashes("text_overflow", "soft-O0")
    files = ["--args", program, "text_overflow"] if is_live else [crash.program, crash.core]
    command = [word for word in gdb_arguments(gdb, [], *files) if word != "-batch"]
    requests = "-exec-run\n" * is_live + "-stack-list-frames\n-stack-list-arguments 1\n-gdb-exit\n"
    lines = run(gdb, "-q", "-i=mi", *command[1:], input=requests).stdout.splitlines()
    (stack,) = (line for line in lines if line.startswith("^done") and ",stack=[" in line)
    assert re.findall(r'func="(\w+)"', stack)[-3:] == SMASHED
    (notice,) = (line for line in lines if STEPPED_IN in line)
    assert notice.startswith('~"shstk: ')


class Adapter:
    """A client of the Debug Adapter Protocol, as VS Code is."""

    def __init__(self, process):
        self._process, self._sent = process, 0

    def send(self, command, **arguments):
        self._sent += 1
        request = {"seq": self._sent, "type": "request", "command": command, "arguments": arguments}
        body = json.dumps(request).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._process.stdin.flush()

    def await_message(self, **fields):
        while True:
            header = self._process.stdout.readline()
            assert header.startswith(b"Content-Length: "), header
            self._process.stdout.readline()
            message = json.loads(self._process.stdout.read(int(header.split()[1])))
            assert message.get("success", True), message
            if fields.items() <= message.items():
                return message.get("body")

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        return self.await_message(request_seq=self._sent)


@NEEDS_SLOT_ABOVE
@pytest.mark.parametrize("is_live", [False, True])
def test_through_the_debug_adapter_protocol(gdb18, crashes, program, is_live):
    crash = crashes("text_overflow", "soft-O0")
    command = [gdb18, "-nx", "-q", "-i=dap", "-iex", f"source {EXTENSION}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        adapter = Adapter(process)
        adapter.ask("initialize", adapterID="gdb")
        if is_live:
            adapter.send("launch", program=str(program), args=["text_overflow"])
        else:
            adapter.send("attach", program=str(crash.program), coreFile=str(crash.core))
        adapter.send("configurationDone")
        thread = adapter.await_message(event="stopped")["threadId"]
        frames = adapter.ask("stackTrace", threadId=thread)["stackFrames"]
        value = adapter.ask("evaluate", expression="order_number", frameId=frames[-2]["id"])
        adapter.send("disconnect", terminateDebuggee=True)
    assert [frame["name"] for frame in frames][-3:] == SMASHED
    assert value["result"] == "4711"

"""Threads, signals and shstk-bt -p, all at once. With one CPU, as under Bochs, few races show."""

import re

import pytest

from support.runtime import compile_linked, compile_soft
from support.tools import ARCH, PROGRAMS
from support.traces import SHSTK_BT, functions, parse_report

SOURCE = "runtime/races.cc"
KINDS = re.findall(r"^REAL void kind_(\w+)", (PROGRAMS / SOURCE).read_text(), re.MULTILINE)
# All that a thread of the program can be doing, from its innermost function outwards.
CHAIN = re.compile(
    r"((take )?on_signal )?(take )?(at_\w+ )?(descend ){0,7}((kind_\w+ )?work|coroutine|brief) "
)
OWN_FUNCTION = re.compile(r"take|on_signal|at_\w+|descend|kind_\w+|work|coroutine|brief")
HARDWARE = [pytest.mark.hardware, *[pytest.mark.slow] * (ARCH == "x86_64")]


@pytest.fixture(scope="module", params=[pytest.param("hardware", marks=HARDWARE), "g++", "clang++"])
def races(request, tmp_path_factory):
    """Where to run the program, and its folder."""
    folder = tmp_path_factory.mktemp("races")
    flags = ["-O2", "-std=c++17", "-fno-optimize-sibling-calls"]
    if request.param == "hardware":
        compile_linked(SOURCE, folder / "races", *flags, "-DHARDWARE")
    else:
        compile_soft(SOURCE, folder / "races", *flags, compiler=request.param)
    machine = request.getfixturevalue("machine" if request.param == "hardware" else "plain_machine")
    return machine, folder


def has_one_cpu(machine):
    return machine.emulated and ARCH == "x86_64"


@pytest.mark.parametrize("kind", [*KINDS, "all"])
def test_signals_from_another_cpu(races, kind):
    machine, folder = races
    result = machine.run(f"./races {kind} {5 if has_one_cpu(machine) else 500}", cwd=folder)
    assert (result.returncode, result.stdout, result.stderr) == (0, "passed\n", "")


@pytest.mark.parametrize("kind", ["calls", "jumps", "escapes", "exceptions", "contexts", "all"])
def test_a_busy_process_is_read_truly_and_not_harmed(races, kind):
    machine, folder = races
    looks = range(8)
    script = f"""
        rm -f in out; mkfifo in out
        ./races {kind} 0 <in >out &
        exec 3>in 4<out; read -r ready <&4
        for look in {" ".join(map(str, looks))}; do {SHSTK_BT} --json -p $! >$look.json; done
        exec 3>&-; cat <&4; wait $!
    """
    result = machine.run(script, cwd=folder)
    assert (result.returncode, result.stdout, result.stderr) == (0, "passed\n", "")
    for look in looks:
        _, *threads = parse_report((folder / f"{look}.json").read_text())["threads"]
        assert "damaged" not in [thread["check"]["verdict"] for thread in threads], look
        for thread in threads:
            own = filter(OWN_FUNCTION.fullmatch, filter(None, functions(thread["frames"])))
            chain = "".join(f"{name} " for name in own)
            # A signal amid a switch of contexts may leave a trace that says it is partial.
            ends = [""] if thread["complete"] else ["", "work "]
            assert not chain or any(CHAIN.fullmatch(chain + end) for end in ends), look

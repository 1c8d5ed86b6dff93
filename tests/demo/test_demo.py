"""make demo and make demo-vm."""

import re
import sys

import pytest

from support.tools import ARCH, ROOT, run
from vm.machine import has_shadow_stack

CHAIN = [("parse_name", "9"), ("parse_line", "13"), ("load_config", "17"), ("main", "23")]
if ARCH == "aarch64":
    # GCC puts a function's return address below its arrays, so it is the caller that cannot return.
    CHAIN[:2] = [("parse_line", "14")]


def demo(folder, *arguments, before=":"):
    command = ["sh", "-c", f'{before}; exec "$@"', "sh", sys.executable, "-m", "demo", *arguments]
    output = run(*command, "--folder", folder, cwd=ROOT / "tests", timeout=900).stdout
    introduction, plain, ours = re.split(r"== (?:Before|After):", output)
    assert "0x4141414141414141 in ?? ()" in plain
    assert "overflow.c:13" not in plain
    assert re.findall(r"^#\d.* (\w+)(?: \(\))? at \S*overflow\.c:(\d+)", ours, re.M) == CHAIN
    return introduction, ours


@pytest.mark.native
def test_it_says_which_kind_it_used(tmp_path):
    for part in demo(tmp_path):
        assert ("software" in part) != has_shadow_stack()


@pytest.mark.native
def test_it_works_where_cores_are_off(tmp_path):
    introduction, _ = demo(tmp_path, before="ulimit -c 0")
    assert "runs under GDB" in introduction
    assert not (tmp_path / "core").exists()


@pytest.mark.hardware
@pytest.mark.slow
def test_on_the_emulated_cpu(tmp_path):
    introduction, ours = demo(tmp_path, "--vm")
    assert "emulated" in introduction
    assert "SEGV_CPERR" in ours

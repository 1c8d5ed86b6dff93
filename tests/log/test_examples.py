"""docs/examples, built and run by the commands at their tops."""

import os
import re
import shutil

import pytest

from support.runtime import compile_linked
from support.tools import BUILD, ROOT, run

EXAMPLES = ROOT / "docs" / "examples"
EXPECTED = {
    "logger": ("port 70000 is out of range", ["checked_port", "start_server", "main"]),
    "allocations": ("107 bytes were never freed", ["tracked_malloc", "handle_request", "main"]),
}


def check(name, output):
    heading, chain = EXPECTED[name]
    assert output.count(heading) == 1
    assert re.findall(rf"(\w+) at \S*{name}\.c:\d+", output) == chain


def as_documented(name, folder):
    source = shutil.copy(EXAMPLES / f"{name}.c", folder)
    commands = re.findall(r"^ \*   (.*)", (folder / source).read_text(), re.MULTILINE)
    environment = {"PATH": f"{BUILD}:{os.defpath}"}
    return run("sh", "-ec", "\n".join(commands), cwd=folder, env=environment).stdout


@pytest.mark.native  # One script compiles and runs.
@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.c")))
def test_as_documented(name, tmp_path):
    check(name, as_documented(name, tmp_path))


@pytest.mark.native
def test_the_manuals_transcript_is_true(tmp_path):
    def essence(text):
        lines = re.findall(r"^[\d:]+ WARN (.*)", text, re.MULTILINE)[:4]
        return [re.sub(r"0x\w+|\S*/", "", line) for line in lines]

    manual = essence((ROOT / "docs" / "logging.md").read_text())
    assert manual == essence(as_documented("logger", tmp_path)) != []


@pytest.mark.parametrize("name", EXPECTED)
def test_on_a_hardware_shadow_stack(machine, name, tmp_path):
    compile_linked(EXAMPLES / f"{name}.c", tmp_path / name, "-O2", "-Wall", "-Wextra", "-Werror")
    log = machine.run(f"./{name}", cwd=tmp_path).stderr
    check(name, run(BUILD / "shstk-symbolize", input=log).stdout)

"""The README's and the walk-through's transcripts are what the tools print, and no link is dead.

In a transcript, a line of `...` stands for any lines. Addresses, thread IDs and spacing may differ.
"""

import os
import re
import shlex
import shutil

import pytest

from support.debugger import MARK, gdb_arguments
from support.tools import BUILD, ROOT, need, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def steps(page):
    """Each shell command with its output, and the GDB commands that follow it with theirs."""
    blocks = "".join(re.findall(r"^```console\n(.*?)^```", page.read_text(), re.M | re.S))
    for step in re.split(r"^\$ ", blocks, flags=re.M)[1:]:
        yield [part.split("\n", 1) for part in re.split(r"^\(gdb\) ", step, flags=re.M)]


def normal(text):
    text = re.sub(r" +", " ", re.sub(r"0x(?!4141)[0-9a-f]{5,}", "0x", text))
    return re.sub(r"\b(Thread|thread|TID|PID) \d+", r"\1", text)


def assert_matches(expected, shown):
    lines = normal(expected).splitlines()
    pattern = "".join("(?:.*\n)*?" if line == "..." else f"{re.escape(line)}\n" for line in lines)
    assert re.fullmatch(pattern, normal(shown)), f"The manual has\n{expected}but this is\n{shown}"


def perform(commands, machine, folder):
    """The output of each."""
    first, *in_gdb = commands
    if first.startswith("shstk-run "):
        return [machine.run(f"PATH={BUILD}:$PATH; {first} 2>&1", cwd=folder).stdout]
    if in_gdb:
        first = shlex.join(gdb_arguments(need("gdb"), in_gdb, *shlex.split(first)[1:]))
    environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}
    shown = run("sh", "-c", f"{first} 2>&1", cwd=folder, env=environment, status=None).stdout
    return shown.split(f"{MARK}\n")


def test_transcripts(machine, tmp_path):
    shutil.copy(ROOT / "tests" / "demo" / "overflow.c", tmp_path)
    for page in ROOT / "docs" / "overflow.md", ROOT / "README.md":
        parts = list(steps(page))
        assert parts
        for step in parts:
            outputs = perform([command for command, _ in step], machine, tmp_path)
            for (_, expected), shown in zip(step, outputs, strict=True):
                assert_matches(expected, shown)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []

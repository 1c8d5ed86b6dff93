"""The manual's transcripts are what the tools print, no link is dead, and it stays short.

In a transcript, a line of `...` stands for any lines. Addresses, thread IDs and spacing may differ.
"""

import os
import re
import shlex
import shutil

import pytest

from demo import picture
from support.debugger import EXTENSION, MARK, gdb_arguments
from support.processes import running, wait_for_state
from support.tools import BUILD, PROGRAMS, ROOT, compile_program, need, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CONTRIBUTING = ROOT / "CONTRIBUTING.md"
ON_X86_64 = pytest.mark.only("x86_64", "the manual shows that machine's output")


def steps(text):
    """Each shell command with its output, and the GDB commands that follow it with theirs."""
    blocks = "".join(re.findall(r"^```console\n(.*?)^```", text, re.M | re.S))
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
    if first.endswith("./overflow"):
        (folder / "core").unlink(missing_ok=True)
        return [machine.run(f"PATH={BUILD}:$PATH; {first} 2>&1", cwd=folder).stdout]
    if in_gdb:
        words = gdb_arguments(need("gdb"), in_gdb, *shlex.split(first)[1:])
        if "-nx" in first.split():  # so an installed extension would not be loaded
            words[words.index(f"source {EXTENSION}")] = "echo"
        first = shlex.join(words)
    environment = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}"}
    shown = run("sh", "-c", f"{first} 2>&1", cwd=folder, env=environment, status=None).stdout
    return shown.split(f"{MARK}\n")


@ON_X86_64
def test_transcripts(machine, tmp_path):
    shutil.copy(ROOT / "tests" / "demo" / "overflow.c", tmp_path)
    for page in ROOT / "docs" / "overflow.md", ROOT / "README.md":
        parts = list(steps(page.read_text()))
        assert parts
        for step in parts:
            outputs = perform([command for command, _ in step], machine, tmp_path)
            for (_, expected), shown in zip(step, outputs, strict=True):
                assert_matches(expected, shown)


@ON_X86_64
def test_the_transcript_with_no_shadow_stack(tmp_path):
    shutil.copy(ROOT / "tests" / "demo" / "overflow.c", tmp_path)
    for ((command, expected),) in steps((ROOT / "docs" / "recovery.md").read_text()):
        assert_matches(expected, *perform([command], None, tmp_path))


@ON_X86_64
def test_the_symbolizers_transcripts(tmp_path):
    """The page's addresses and path are replaced by those of a real build."""
    server = compile_program(
        "symbolize/server.c", tmp_path / "server", "-Wl,--build-id=0x5e1f0123456789ab"
    )
    code = run(need("objdump"), "-d", server).stdout
    page = (ROOT / "docs" / "logging.md").read_text().replace("/opt/server", str(server))
    for shown, callee in (0x11F4, "abort@plt"), (0x1089, "parse"):
        real = int(re.search(rf"(\w+):.*call.*<{callee}>", code)[1], 16) + 5
        page = page.replace(f"{shown:x}", f"{real:x}").replace(f"{shown - 1:x}", f"{real - 1:x}")
    maps = f"55d0c0de1000-55d0c0de2000 r-xp 00001000 00:00 0 {server}\n"
    (tmp_path / "maps.txt").write_text(maps)

    checked = 0
    for ((command, expected),) in steps(page):
        if command == "cat server.log":
            (tmp_path / "server.log").write_text(expected)
        elif not command.startswith("cp /proc/"):
            assert perform([command], None, tmp_path) == [expected]
            checked += 1
    assert checked == 4


@ON_X86_64
def test_the_triage_transcripts(dump, tmp_path):
    def build(name):
        shutil.copy(PROGRAMS / "triage" / f"{name}.c", tmp_path)
        command = [BUILD / "shstk-cc", "gcc", "-g", "-O1", "-fno-stack-protector", f"{name}.c"]
        run(*command, "-o", name, cwd=tmp_path)
        return tmp_path / name

    def vague(text):
        """Without the IDs of threads, and the offsets of functions."""
        return re.sub(r'(?<= )\d+(?=( \d+)* ")|(?<=bugs\+)0x\w+', "N", text)

    bugs = build("bugs")
    for folder in ("cores", "symbols", "server"):
        (tmp_path / folder).mkdir()
    for number, (bug, length) in enumerate(
        [("name", 96), ("name", 200), ("null", 1), ("name", 300)]
    ):
        dump(bugs, bug, length, 65 + number).rename(tmp_path / "cores" / f"core.{number + 1}")
    shutil.copy(bugs, tmp_path / "symbols")
    run(need("strip"), bugs, "-o", tmp_path / "server/bugs")
    dump(tmp_path / "server/bugs", "null", 1, 0).rename(tmp_path / "stripped.core")
    with running(build("workers")) as workers:
        for tid in os.listdir(f"/proc/{workers.pid}/task"):
            wait_for_state(tid, "S")
        page = (
            (ROOT / "docs" / "triage.md").read_text().replace("$(pidof workers)", str(workers.pid))
        )
        parts = list(steps(page))
        assert len(parts) == 5
        for ((command, expected),) in parts:
            assert_matches(vague(expected), vague(*perform([command], None, tmp_path)))


@ON_X86_64
def test_the_picture_of_the_report(tmp_path):
    """If this fails, draw it again with tests/demo/picture.py."""

    def text(svg):
        return normal(re.sub(r"<[^>]*>", "", svg))

    need("gdb")
    assert text(picture.PICTURE.read_text()) == text(picture.draw(picture.report(tmp_path, BUILD)))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, CONTRIBUTING], ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", [*PAGES, CONTRIBUTING], ids=lambda page: page.name)
def test_the_source_files_that_a_page_names_exist(page):
    """A page may leave out the leading folders of a path."""
    trees = "common", "coredump", "docs", "gdb", "runtime", "symbolize", "tests"
    paths = [str(path) for tree in trees for path in (ROOT / tree).rglob("*")]
    named = re.findall(r"`(\w[\w/]*/\w+\.(?:c|h|py|txt))`", page.read_text())
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in paths)] == []


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES) < 20_000

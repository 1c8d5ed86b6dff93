"""The bash completions, and that each option of --help is in them and in the man page."""

import re
from pathlib import Path

import pytest

from support.tools import BUILD, ROOT, missing, need, run

pytestmark = pytest.mark.native

LIBRARY = Path("/usr/share/bash-completion/bash_completion")
PROGRAMS = ["shstk-bt", "shstk-cc", "shstk-run", "shstk-symbolize"]
DRIVER = """
    compopt() { :; }
    source "$1"; source "$2"; shift 2
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*"; COMP_POINT=${#COMP_LINE}
    "_${1//-/_}" "$1"; printf '%s\n' "${COMPREPLY[@]}"
"""


def complete(line, folder):
    if not LIBRARY.exists():
        missing("bash-completion")
    words = line.split(" ")
    script = ROOT / "docs" / "completion" / words[0]
    options = {"cwd": folder, "env": {"PATH": f"{BUILD}:/usr/bin:/bin"}}
    return set(run("bash", "-c", DRIVER, "bash", LIBRARY, script, *words, **options).stdout.split())


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_option_is_offered_and_documented(program, tmp_path):
    options = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", run(BUILD / program, "--help").stdout, re.M)
    assert complete(f"{program} --", tmp_path) == set(options)
    page = (ROOT / "docs" / "man" / f"{program}.1").read_text().replace("\\-", "-")
    assert [option for option in options if option not in page] == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("shstk-bt co", {"core", "copies"}),
        ("shstk-bt --sysroot co", {"copies"}),
        ("shstk-bt -n co", set()),
        ("shstk-bt --group co", {"core", "copies"}),
        ("shstk-bt --sample co", set()),
        ("shstk-bt --folded=f", {"frame-pointers"}),
        ("shstk-symbolize --color a", {"auto", "always"}),
        ("shstk-symbolize -e cor", {"core"}),
        ("shstk-cc shstk-sy", {"shstk-symbolize"}),
        ("shstk-cc shstk-symbolize cor", {"core"}),
        ("shstk-run --check=s", {"software"}),
        ("shstk-run -o cor", {"core"}),
        ("shstk-run --try -o report shstk-sy", {"shstk-symbolize"}),
        ("shstk-run -- shstk-sy", {"shstk-symbolize"}),
    ],
)
def test_operands(line, expected, tmp_path):
    (tmp_path / "core").touch()
    (tmp_path / "copies").mkdir()
    assert complete(line, tmp_path) == expected


@pytest.mark.parametrize("page", sorted(path.name for path in ROOT.glob("docs/man/*")))
def test_man_pages_format_cleanly(page):
    path = ROOT / "docs" / "man" / page
    if link := re.fullmatch(r"\.so man\d/(\S+)\n", path.read_text()):
        assert path.with_name(link[1]).exists()
    else:
        assert run(need("man"), "--warnings", "--local-file", path).stderr == ""

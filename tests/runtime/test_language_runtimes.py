"""Language runtimes that jump or switch stacks by their own means do their work under shstk-run.

Each program writes the kernel's account of its last thread's features to descriptor 3.
"""

import os
import shutil
from pathlib import Path

import pytest

from support.tools import BUILD, PROGRAMS, missing, need, run

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
NOTICE = "its shadow stack is switched off"


def found(folder, pattern):
    return sorted(Path(folder).glob(pattern)) or missing(f"{folder}/{pattern}")


def ruby(source):
    encodings = [
        *found(LIBRARIES, "ruby/*/enc/encdb.so"),
        *found(LIBRARIES, "ruby/*/*/*/transdb.so"),
    ]
    return f"ruby --disable-gems {source.name}", [need("ruby"), *encodings]


def php(source):
    (gd,) = found("/usr/lib/php", "*/gd.so")
    return f"php -n -d extension={gd} {source.name}", [need("php"), gd, "/usr/share/zoneinfo/UTC"]


def python(source):
    return f"/usr/bin/python3 {source.name}", found("/usr/lib/python3/dist-packages", "greenlet")


def node(source):
    return f"node {source.name}", [need("node"), *Path("/usr/share").glob("nodejs")]


def go(source):
    environment = {**os.environ, "GOCACHE": str(source.parent / "cache"), "CGO_ENABLED": "1"}
    run(need("go"), "build", "-o", "program", source, cwd=source.parent, env=environment)
    shutil.rmtree(source.parent / "cache")
    return "./program", []


def java(source):
    run(need("javac"), source)
    home = Path(need("java")).resolve().parents[1]
    files = [home / "bin" / "java", home / "lib", home / "conf"]
    return f"{home}/bin/java -Xmx64m -Xss512k -cp . {source.stem}", files


@pytest.mark.parametrize(
    ("prepare", "name", "keeps_it"),
    [
        (ruby, "errors.rb", True),
        (ruby, "fibers.rb", False),
        (python, "greenlets.py", False),
        (go, "workers.go", False),
        pytest.param(php, "image.php", True, marks=pytest.mark.slow),
        pytest.param(php, "fiber.php", False, marks=pytest.mark.slow),
        pytest.param(node, "hot.js", False, marks=pytest.mark.slow),
        pytest.param(java, "Work.java", False, marks=pytest.mark.slow),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.native
def test_same_work(machine, tmp_path, prepare, name, keeps_it):
    source = Path(shutil.copy(PROGRAMS / "runtimes" / name, tmp_path))
    command, files = prepare(source)
    plain = run("sh", "-c", f"{command} 3>/dev/null", cwd=tmp_path, status=None)
    script = f"ulimit -c 0; {BUILD}/shstk-run {command} 3>features"
    result = machine.run(script, cwd=tmp_path, files=files, timeout=1500)

    assert result.returncode == 0, result.stdout + result.stderr
    assert plain.stdout and result.stdout == plain.stdout
    assert ("shstk" in (tmp_path / "features").read_text()) == keeps_it
    assert [NOTICE in line for line in result.stderr.splitlines()] == [True] * (not keeps_it)

"""The programs on docs/library.md."""

import os
import re
import sys

import pytest

from support.crashes import TEXT_OVERFLOW
from support.tools import BUILD, ROOT, run

PAGE = (ROOT / "docs" / "library.md").read_text()


def block(language):
    return re.search(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)[1]


@pytest.mark.native
def test_in_c(crashes, tmp_path):
    (tmp_path / "calls.c").write_text(block("c"))
    (tmp_path / "core").symlink_to(crashes("text_overflow").core)
    environment = {"PATH": os.defpath, "PKG_CONFIG_PATH": f"{BUILD}/pkgconfig"}
    built = run("sh", "-ec", block("sh"), cwd=tmp_path, env=environment)
    calls = re.findall(r"(\w+), line [1-9]", built.stdout)
    assert (calls[: len(TEXT_OVERFLOW)], built.stderr) == (TEXT_OVERFLOW, "")
    assert "not a core" in run(tmp_path / "calls", tmp_path / "calls", status=1).stderr


def test_in_python(crashes, tmp_path):
    script = tmp_path / "count.py"
    script.write_text(block("python"))
    cores = [crashes("text_overflow", build).core for build in ("gcc-O2", "soft-O2")]
    cores += [tmp_path / "missing", crashes("decoys").core]
    environment = {**os.environ, "PYTHONPATH": f"{ROOT}/coredump/python"}
    result = run(sys.executable, script, *cores, env=environment)
    assert result.stdout == "2 name in read_name\n"
    assert result.stderr.startswith(f"{tmp_path}/missing: cannot open it")

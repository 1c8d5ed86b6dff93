"""Unmodified interpreters behave under shstk-run as they do without it."""

import shutil

import pytest

from support.tools import BUILD, PROGRAMS


@pytest.mark.essential
@pytest.mark.parametrize(
    ("interpreter", "script"),
    [
        ("bash", "errors.sh"),
        ("dash", "errors.sh"),
        ("perl", "errors.pl"),
        ("lua5.4", "errors.lua"),
        ("python3", "errors.py"),
    ],
)
def test_same_output_and_status(machine, tmp_path, interpreter, script):
    shutil.copy(PROGRAMS / "runtime" / "scripts" / script, tmp_path)
    command = f"{interpreter} {script}"
    plain = machine.run(f"{command} 3>plain", cwd=tmp_path)
    shadowed = machine.run(f"{BUILD}/shstk-run {command} 3>shadowed", cwd=tmp_path)

    assert plain.returncode == 4, plain.stderr
    assert interpreter == "dash" or "load failed" in plain.stdout
    assert (shadowed.stdout, shadowed.stderr) == (plain.stdout, plain.stderr)
    assert shadowed.returncode == plain.returncode
    # Each script writes the kernel's account of its mappings to descriptor 3. Had a shadow stack
    # been switched off, there would be a notice.
    assert " ss " not in (tmp_path / "plain").read_text()
    assert " ss " in (tmp_path / "shadowed").read_text()

"""Runs the cmocka programs of tests/unit."""

import pytest

from support.tools import READERS, ROOT, run


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/*.c")))
def test_unit(name):
    assert "PASSED" in run(READERS / "unit" / name).stderr

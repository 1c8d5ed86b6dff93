"""Runs the cmocka programs of tests/unit."""

import pytest

from support.tools import BUILD, CROSS, READERS, ROOT, run


@pytest.mark.kernel
@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/*.c")))
def test_unit(name):
    assert "PASSED" in run((BUILD if CROSS else READERS) / "unit" / name).stderr

import pytest

from support.crash_fixture import crashes  # noqa: F401
from support.tools import need
from support.unshadowed import unshadowed  # noqa: F401


@pytest.fixture(scope="session", params=["system", "18"])
def gdb(request):
    """The system's GDB, which on Debian 12 is 13, and GDB 18."""
    return need("gdb") if request.param == "system" else request.getfixturevalue("gdb18")

"""The `crashes` fixture, for the folders whose tests read recorded cores."""

import pytest

from support.crashes import Crashes


@pytest.fixture(scope="session")
def crashes(request):
    """`crashes(scenario, build)` is a real core. The machine is only started to record new ones."""
    return Crashes(lambda: request.getfixturevalue("machine"))

"""The `crashes` fixture, for the folders whose tests read recorded cores."""

import pytest

from support.crashes import HARDWARE, Crashes
from support.native_cores import kernel_leaves_cores
from support.tools import CROSS
from vm.machine import Native


@pytest.fixture(scope="session")
def crashes(request):
    """`crashes(scenario, build)` is a real core. A guest is only started to record new ones."""

    def machine_for(build):
        will_do = build not in HARDWARE and not CROSS and kernel_leaves_cores()
        return Native() if will_do else request.getfixturevalue("machine")

    return Crashes(machine_for)

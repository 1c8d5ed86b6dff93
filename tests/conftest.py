"""The fixtures that give a test a hardware shadow stack. docs/testing.md describes them."""

import contextlib
import os

import pytest

pytest.register_assert_rewrite("support")

from support.tools import missing  # noqa: E402
from vm import downloads  # noqa: E402
from vm.cache import Unavailable  # noqa: E402
from vm.machine import Guest, Native, native_obstacle  # noqa: E402
from vm.project import project_files  # noqa: E402

os.environ["DEBUGINFOD_URLS"] = ""


def pytest_report_header():
    obstacle = native_obstacle()
    return f"hardware shadow stack: {f'emulated, since {obstacle}' if obstacle else 'native'}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"machine", "guest"} & set(item.fixturenames):
            item.add_marker("hardware")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """In CI a test of the hardware path may not be skipped, for whatever reason."""
    report = (yield).get_result()
    skipped = report.skipped and not hasattr(report, "wasxfail")
    if skipped and os.environ.get("CI") and item.get_closest_marker("hardware"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"


@contextlib.contextmanager
def setting_up(request):
    """Let progress reach the terminal, and skip for want of a prerequisite."""
    capture = request.config.pluginmanager.getplugin("capturemanager")
    try:
        with capture.global_and_fixture_disabled():
            yield
    except Unavailable as prerequisite:
        missing(prerequisite)


@pytest.fixture(scope="session")
def guest(request):
    """The emulated guest, even on a capable machine: for tests that change system settings."""
    with contextlib.closing(Guest(project_files())) as emulated:
        with setting_up(request):
            emulated.boot()
        yield emulated


@pytest.fixture(scope="session")
def machine(request):
    """Somewhere with a hardware shadow stack: this machine if it will do, else the guest."""
    return request.getfixturevalue("guest") if native_obstacle() else Native()


@pytest.fixture(scope="session")
def gdb18(request):
    """The path of GDB 18, here and in the guest."""
    with setting_up(request):
        return downloads.gdb18()


@pytest.fixture(scope="session")
def cet_glibc(request):
    """The sysroot of a glibc 2.39 built with CET. The guest has the libraries in its lib64."""
    with setting_up(request):
        return downloads.cet_glibc()

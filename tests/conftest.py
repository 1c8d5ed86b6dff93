"""The fixtures that give a test a hardware shadow stack. docs/testing.md describes them."""

import contextlib
import os

import pytest

pytest.register_assert_rewrite("support")

from support import cross  # noqa: E402
from support.minidump_writers import minidump  # noqa: E402, F401
from support.native_cores import dump  # noqa: E402, F401
from support.tools import missing  # noqa: E402
from vm import arm_downloads, downloads  # noqa: E402
from vm.cache import Unavailable  # noqa: E402
from vm.machine import Guest, Native, native_obstacle  # noqa: E402
from vm.project import ARCH, CROSS, project_files  # noqa: E402
from vm.qemu import WITHOUT_GCS  # noqa: E402

os.environ["DEBUGINFOD_URLS"] = ""
GUEST_FILES = project_files()


def pytest_report_header():
    obstacle = native_obstacle()
    return f"{ARCH} shadow stack: {f'emulated, since {obstacle}' if obstacle else 'native'}"


def applies(item):
    """Whether a test has a meaning on the architecture under test, from this machine."""
    architectures = {mark.args[0] for mark in item.iter_markers("only")}
    if "plain_guest" in item.fixturenames:
        architectures.add("aarch64")
    return architectures <= {ARCH} and not (CROSS and item.get_closest_marker("native"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not applies(item)])
    items[:] = filter(applies, items)
    for item in items:
        if {"machine", "guest", "plain_guest"} & set(item.fixturenames):
            item.add_marker("hardware")
        if "crashes" in item.fixturenames and "soft" not in item.name.partition("[")[2]:
            item.add_marker("recorded")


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


def booted(request, **options):
    with contextlib.closing(Guest(GUEST_FILES, **options)) as emulated:
        with setting_up(request):
            emulated.boot()
        yield emulated


@pytest.fixture(scope="session")
def guest(request):
    """The emulated guest, even on a capable machine: for tests that change system settings."""
    yield from booted(request)


@pytest.fixture(scope="session")
def plain_guest(request):
    """An Arm guest whose CPU has neither a shadow stack nor pointer authentication."""
    yield from booted(request, cpu=WITHOUT_GCS)


@pytest.fixture(scope="session", autouse=CROSS)
def _guest_for_run(request):
    cross.run.get_guest = lambda: request.getfixturevalue("plain_guest")


@pytest.fixture(autouse=CROSS)
def _test_for_run(request, monkeypatch, tmp_path):
    monkeypatch.setattr(cross.run, "folder", tmp_path)
    monkeypatch.setattr(cross.run, "needs_kernel", bool(request.node.get_closest_marker("kernel")))


@pytest.fixture(scope="session")
def machine(request):
    """Somewhere with a hardware shadow stack: this machine if it will do, else the guest."""
    return request.getfixturevalue("guest") if native_obstacle() else Native()


@pytest.fixture(scope="session")
def plain_machine(request):
    """Somewhere with a real kernel, for programs that need no hardware shadow stack."""
    return request.getfixturevalue("plain_guest") if CROSS else Native()


@pytest.fixture(scope="session")
def gdb18(request):
    """The path of GDB 18, or for Arm of a later one once Debian has it, here and in the guest."""
    with setting_up(request):
        if ARCH == "x86_64":
            return downloads.gdb18()
        folder = arm_downloads.newest_gdb()
    # It is not on the guest's disk, which every run has to make, since few runs need it.
    GUEST_FILES.extend([folder / "gdb", folder / ARCH])
    return folder / "gdb"


@pytest.fixture(scope="session")
def cet_glibc(request):
    """The sysroot of a glibc that can enable by itself. The guest has the libraries in its lib64.

    That is 2.39 built with CET, or for Arm Debian 13's 2.41.
    """
    with setting_up(request):
        return downloads.cet_glibc() if ARCH == "x86_64" else arm_downloads.gcs_glibc()

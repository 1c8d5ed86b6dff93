"""Every case of control flow, on a hardware shadow stack, for each way of getting one."""

import pytest

from support import cases
from support.cases import cet_loader, check_passed
from support.tools import ARCH, BUILD

# glibc enables only if every object is marked, and Debian 12's C++ library is not.
C_CASES = cases.names(cases.C_SOURCES)

# Where glibc leads, contexts are its own. It never frees their shadow stacks, and has no registry.
NOT_GLIBCS = {"contexts_are_freed_when_they_return", "contexts_are_reused_when_abandoned"}
# It also refuses to load Debian 12's unmarked libgcc_s, which ending a thread early needs.
NOT_GLIBCS.add("thread_exit_and_cancellation")

# These work with no help from the runtime.
NEED_NO_WRAPPER = (
    "process_spawn_system_and_popen",
    "process_fork",
    "thread",
    "exception",
    "call_through",
    "view_",
    "loader_",
    "checked_jump",
)


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    return cases.compile_cases(tmp_path_factory.mktemp("objects"), "-O2")


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("linked", marks=pytest.mark.essential),
        "constructor",
        "static",
        "cet-glibc",
        pytest.param("signed", marks=pytest.mark.only("aarch64", reason="pac-ret and BTI")),
    ],
)
def results(request, objects, machine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    flags = ["-static"] if request.param == "static" else []
    if request.param == "signed":
        objects = cases.compile_cases(folder, "-O2", cases.BRANCH_PROTECTION)
        flags = ["-Wl,-z,now"]
    if request.param == "cet-glibc" and ARCH == "aarch64":
        # That system's libgcc leaves dead entries in a catch. test_exceptions.py covers it.
        flags = ["-static-libgcc", "-static-libstdc++"]
    cases.link_cases(objects, folder / "cases", "shstk", *flags)
    command = "./cases --enable"
    if request.param == "constructor":
        command = (
            "SHSTK_ENABLE=1 SHSTK_REPORT=1 SHSTK_REPORT_FILE=/dev/null SHSTK_SYMBOLIZER= ./cases"
        )
    elif request.param == "cet-glibc":
        command = f"{cet_loader(request.getfixturevalue('cet_glibc'))} {command}"
    return cases.run_each(machine, folder, command, cases.names())


@pytest.mark.parametrize("name", cases.names())
def test_case(results, name, request):
    if (ARCH, request.node.callspec.id) == ("aarch64", "cet-glibc-exception_of_thread_exit"):
        pytest.xfail("a static libgcc aborts in a forced unwind, with no shadow stack too")
    check_passed(results[name])


@pytest.fixture(scope="module")
def results_where_glibc_leads(objects, machine, cet_glibc, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    in_c = [path for path in objects if path.stem != "exceptions"]
    flags = [*cases.MARK_FLAGS, "-static-libgcc"]
    cases.link_cases(in_c, folder / "cases", "shstk", *flags, compiler="gcc")
    command = f"{cases.GLIBC_ENABLES} {cet_loader(cet_glibc)} ./cases"
    return cases.run_each(machine, folder, command, C_CASES)


@pytest.mark.parametrize("name", [name for name in C_CASES if name not in NOT_GLIBCS])
def test_case_where_glibc_leads(results_where_glibc_leads, name):
    check_passed(results_where_glibc_leads[name])


def test_cases_fail_without_the_wrappers(objects, machine, tmp_path):
    cases.link_cases(objects, tmp_path / "cases", None, BUILD / "libshstk.a")
    needy = [name for name in cases.names() if not name.startswith(NEED_NO_WRAPPER)]
    needy += ["loader_failure_with_own_handler", "loader_failure_while_blocked"]
    results = cases.run_each(machine, tmp_path, "SHSTK_STRICT=1 ./cases --enable", needy)
    assert [name for name in needy if results[name][0] == 0] == []

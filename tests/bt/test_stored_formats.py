"""A core that a release wrote opens, whole, in every later one. samples/record adds a version."""

import tarfile
from pathlib import Path

import pytest

from support.cores import Core
from support.traces import functions, trace

SAMPLES = sorted(Path(__file__).with_name("samples").glob("registry-*.tar.xz"))


def own(thread):
    return functions(frame for frame in thread["frames"] if frame["module"] == "/opt/sample")


@pytest.mark.parametrize(
    "kind",
    [
        *("hardware", "software-inline", "hardware-aarch64", "software-inline-aarch64"),
        # By a compiler's hooks: GCC's of release 0.1, then GCC's and Clang's of 0.3.
        *("software", "software-gcc", "software-clang", "software-clang-aarch64"),
    ],
)
def test_each_kind_of_the_first_version_is_kept(kind):
    assert f"registry-1-{kind}.tar.xz" in {path.name for path in SAMPLES}


@pytest.mark.parametrize("kind", ["hardware", "software", "hardware-aarch64", "software-aarch64"])
def test_each_kind_of_the_second_version_is_kept(kind):
    assert f"registry-2-{kind}.tar.xz" in {path.name for path in SAMPLES}


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_a_stored_core(sample, tmp_path):
    with tarfile.open(sample) as archive:
        archive.extractall(tmp_path)
    report = trace("--check", "--sysroot", tmp_path, tmp_path / "core", status=3)
    first, *workers = report["threads"]
    # With GCC for AArch64 the overflow spared its own function, which has returned.
    chain = ["overflow", "main"]["aarch64" in sample.name and "clang" not in sample.name :]
    assert own(first)[: len(chain)] == chain
    assert len(workers) == 33
    if "software" in sample.name:
        assert first["refused_return"]["cause"] == "overwritten"
        assert functions(first["frames"][:1]) == chain[:1]  # and not the exit hook
    for thread in report["threads"]:
        # The C library is not stored, and a software stack has no entries for its frames.
        assert thread["incomplete_code"] == ("frame-lost" if "software" in sample.name else None)
        assert thread["shadow_stack"]["kind"] in sample.name
    assert all(own(thread)[-1] == "worker" for thread in workers)
    assert not any("shstk registry" in warning for warning in report["warnings"])

    # With the kernel's notes gone, the registry alone has to give the crashing thread's pointer.
    core = Core.read(tmp_path / "core")
    core.drop_shadow_pointers()
    assert trace("--sysroot", tmp_path, core.write(tmp_path / "bare"))["threads"][0] == first

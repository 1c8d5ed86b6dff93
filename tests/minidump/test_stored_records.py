"""A crash record that a release wrote opens in every later one. samples/record adds a version."""

import tarfile
from pathlib import Path

import pytest

from support.traces import functions, trace


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
@pytest.mark.parametrize("kind", ["hardware", "software"])
def test_a_stored_dump_of_version_1(kind, arch, tmp_path):
    with tarfile.open(
        Path(__file__).with_name("samples") / f"record-1-{kind}-{arch}.tar.xz"
    ) as tar:
        tar.extractall(tmp_path)
    report = trace("--check", "--sysroot", tmp_path, tmp_path / "dump", status=3)
    (thread,) = report["threads"]
    assert thread["shadow_stack"]["kind"] == kind
    # All but the first two lie beyond a buffer that is larger than Breakpad's copy of the stack.
    chain = ["fault", "large_frame", "large", "descend", "descend", "descend", "main"]
    assert functions(thread["frames"])[: len(chain)] == chain
    assert not any("crash record" in warning for warning in report["warnings"])

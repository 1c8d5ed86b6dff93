"""The build on an Arm machine itself, by its own compiler. The emulator takes minutes over it."""

import shutil

import pytest

from support.source import MAIN_JOB, clone
from support.tools import ROOT, TRIPLET
from vm import arm_downloads

pytestmark = [pytest.mark.slow, pytest.mark.only("aarch64", reason="it is for the Arm guest")]

# As debian/rules does it, but for the optimizer, which would triple the time.
JOB = f"""
    cd /job
    make -C checkout -sj2 CFLAGS='-O0 -Werror' PREFIX=/usr LIBDIR=/usr/lib/{TRIPLET} install
    rm -r checkout
    PYTHONPATH=/usr/share/shstk ./main_job.sh
"""


def test_make_install_and_the_main_job(guest, tmp_path):
    root = arm_downloads.build_root()
    clone(tmp_path)
    for path in MAIN_JOB:
        shutil.copy(path, tmp_path)
    packaged = " ".join(path.read_text() for path in ROOT.glob("debian/*.install")).split()
    (tmp_path / "job.sh").write_text(f"{JOB}\ncd /; ls -d {' '.join(packaged)} >/dev/null")
    script = f"""set -e
        mkdir -p {root}/job {root}/dev {root}/proc {root}/tmp
        cp -a . {root}/job
        mount --rbind /dev {root}/dev
        mount -t proc proc {root}/proc
        /agent/bin/chroot {root} sh -e /job/job.sh
    """
    result = guest.run(script, cwd=tmp_path, files=[root], timeout=3600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.endswith("the main job works\n")

"""The packages and the README, in bare Debian roots. Most of these are for make test-install."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from support.source import CLEAN, MAIN_JOB, clone, make
from support.tools import BUILD, ROOT, need, run

pytestmark = pytest.mark.native

LOCAL_AUTHORITIES = Path("/usr/local/share/ca-certificates")


def packages_for(job):
    return run(ROOT / "tests" / "setup", job, env=CLEAN | {"SHSTK_SETUP": "list"}).stdout.split()


def in_bare_root(suite, packages, folder, script):
    """Run a script as root, in a new Debian system that has a copy of `folder` as /job."""
    environment = ["env", "-i", "HOME=/root", f"PATH=/usr/local/bin:{CLEAN['PATH']}"]
    shell = [*environment, "sh", "-exc", f"cd /job\n{script}"]
    hooks = ['mkdir "$1/job"', f"sync-in {shlex.quote(str(folder))} /job"]
    if LOCAL_AUTHORITIES.is_dir():  # Behind a proxy, npm needs them there as it does here.
        hooks += [f"copy-in {LOCAL_AUTHORITIES} {LOCAL_AUTHORITIES.parent}"]
    hooks += [f'chroot "$1" {shlex.join(shell)}']
    options = [f"--customize-hook={hook}" for hook in hooks]
    options += [f"--include={name}" for name in packages]
    command = [need("mmdebstrap"), "--variant=apt", *options, suite, "/dev/null"]
    result = run(*command, timeout=3600, errors="replace")
    return result.stdout + result.stderr


@pytest.fixture
def job(tmp_path):
    """A folder with the main job."""
    (tmp_path / "job").mkdir()
    for path in MAIN_JOB:
        shutil.copy(path, tmp_path / "job")
    return tmp_path / "job"


def test_the_packaging_keeps_step_with_the_build():
    control = (ROOT / "debian" / "control").read_text()
    libraries = {name for name in packages_for("build") if name.endswith("-dev")} - {"libc6-dev"}
    assert set(re.findall(r"[\w-]+-dev", control.split("\n\n")[0])) == libraries
    version = run(BUILD / "shstk-run", "--version").stdout.split()[1]
    assert (ROOT / "debian" / "changelog").read_text().startswith(f"shstk ({version})")


@pytest.mark.slow
def test_packages_from_the_tarball(tmp_path, job):
    checkout = clone(tmp_path)
    make(checkout, "dist")
    run("tar", "-xf", next(checkout.glob("build/*.tar.gz")), cwd=tmp_path)
    (source,) = tmp_path.glob("shstk-*")
    make(source, "deb")
    for package in source.glob("build/deb/*.deb"):
        if "dbgsym" not in package.name:
            shutil.copy(package, job)
    script = """
        apt-get update
        apt-get install -y --no-install-recommends ./libshstk1_*.deb ./shstk-run_*.deb
        shstk-run --try true
        if ls /usr/lib/*/libdw*; then exit 1; fi
        apt-get install -y --no-install-recommends ./*.deb gcc gdb pkgconf
        test -z "$(gdb -batch 2>&1)"
        ./main_job.sh
        apt-get remove -y shstk python3-shstk shstk-cc
        test ! -e /usr/share/shstk
        if ls -d /usr/lib/*/shstk/cc-*; then exit 1; fi
        test -z "$(gdb -batch 2>&1)"
    """
    assert "\nthe main job works" in in_bare_root("bookworm", [], job, script)


@pytest.mark.slow
def test_a_system_wide_install_on_debian_13(job):
    clone(job)
    script = """
        make -C checkout -skj4 CC=clang BUILD=build-clang CFLAGS='-O2 -Werror'
        make -C checkout -skj4 CFLAGS='-O2 -g -Werror' install
        rm -r checkout
        PYTHONPATH=/usr/local/share/shstk ./main_job.sh
    """
    packages = [*packages_for("demo"), "clang"]
    assert "\nthe main job works" in in_bare_root("trixie", packages, job, script)


@pytest.mark.slow
@pytest.mark.parametrize(("target", "success"), [("demo", "in load_config"), ("test", " passed")])
def test_the_readmes_command_as_a_new_user(job, target, success):
    clone(job)
    readme = (ROOT / "README.md").read_text()
    command = re.search(rf"^[ $]*((?:.* )?make {target})(?: +#.*)?$", readme, re.MULTILINE)[1]
    script = f"""
        useradd --create-home newcomer
        echo 'newcomer ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/newcomer
        chown -R newcomer /job
        # The root has a devpts of its own, which mmdebstrap makes give every terminal to user 5.
        mount -o "remount,uid=$(id -u newcomer)" /dev/pts
        # Its own /proc is read-only, where GDB's gcore has to fetch memory a word at a time.
        mount -o remount,rw /proc
        su - newcomer -c {shlex.quote(f"cd /job/checkout && {command}")}
    """
    assert success in in_bare_root("bookworm", ["mount", "sudo"], job, script)

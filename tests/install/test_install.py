"""make install from a git URL. The checkout is deleted before anything installed is tried."""

import os
import shutil
import tarfile
import types

import pytest

from support.source import CLEAN, MAIN_JOB, clone, make
from support.tools import TRIPLET, compile_program, need, run

pytestmark = pytest.mark.native

MULTIARCH = f"lib/{TRIPLET}"


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    top = tmp_path_factory.mktemp("install")
    checkout = clone(top)
    places = types.SimpleNamespace(
        plain=top / "a prefix",
        multiarch=top / "multi",
        staged=top / "staged",
        undone=top / "undone",
    )
    quick = "CFLAGS=-O0"
    places.said = make(checkout, quick, "install", f"PREFIX={places.plain}")
    make(checkout, quick, "install", f"DESTDIR={places.staged}", "PREFIX=/usr")
    for target in ["install", "uninstall"]:
        make(checkout, quick, target, f"DESTDIR={places.undone}")
    libraries = f"LIBDIR={places.multiarch / MULTIARCH}"
    make(checkout, quick, "install", f"PREFIX={places.multiarch}", libraries)
    make(checkout, "dist")
    places.tracked = set(run("git", "ls-files", cwd=checkout).stdout.splitlines())
    places.changed = run("git", "status", "--porcelain", cwd=checkout).stdout
    places.tarball = shutil.copy(next(checkout.glob("build/*.tar.gz")), top)
    shutil.rmtree(checkout)
    return places


@pytest.mark.parametrize(("name", "libraries"), [("plain", "lib"), ("multiarch", MULTIARCH)])
def test_the_main_job(places, name, libraries, tmp_path):
    prefix = getattr(places, name)
    for path in MAIN_JOB:
        shutil.copy(path, tmp_path)
    paths = {"PATH": f"{prefix}/bin:/usr/bin", "PKG_CONFIG_PATH": f"{prefix}/{libraries}/pkgconfig"}
    paths["PYTHONPATH"] = f"{prefix}/share/shstk"
    extension = ["-nx", "-x", prefix / "share" / "shstk" / "shstk-gdb.py"]
    result = run("./main_job.sh", *extension, cwd=tmp_path, env=CLEAN | paths)
    assert result.stdout.endswith("the main job works\n")


def test_the_installed_launcher_gives_a_shadow_stack(places, machine, tmp_path):
    compile_program("run/pointer.c", tmp_path / "pointer")
    prefixes = [places.plain, places.multiarch]
    script = "\n".join(f"'{prefix}/bin/shstk-run' ./pointer" for prefix in prefixes)
    needed = [
        path for top in prefixes for path in top.rglob("*") if path.match("*shstk[-.][rs][uo]*")
    ]
    assert machine.run(script, cwd=tmp_path, files=needed).stdout == "on\non\n"


def test_a_private_install_says_how_to_load_the_extension(places):
    assert f"source {places.plain}/share/shstk/shstk-gdb.py" in places.said


def test_a_staged_install_is_whole_and_does_not_name_the_stage(places):
    files = files_in(places.staged)
    for program in ["shstk-bt", "shstk-cc", "shstk-run", "shstk-symbolize"]:
        assert f"usr/bin/{program}" in files
        assert f"usr/share/man/man1/{program}.1" in files
        assert f"usr/share/bash-completion/completions/{program}" in files
    for name in ["shstk-gcc-ar", "shstk-gcc-ranlib", "shstk-llvm-ar", "shstk-llvm-ranlib"]:
        assert os.readlink(places.staged / "usr/bin" / name) == "shstk-cc"
        assert name in (places.staged / f"usr/share/man/man1/{name}.1").read_text()
    assert "usr/share/man/man3/shstk_capture.3" in files
    (link,) = (places.staged / name for name in files if name.startswith("etc/"))
    assert os.readlink(link) == "/usr/share/shstk/shstk-gdb.py"
    assert "[libshstk.so.1]" in run("readelf", "-d", places.staged / "usr/lib/libshstk.so").stdout
    run("grep", "-rlF", places.staged, places.staged, status=1)


def test_loading_the_extension_says_nothing_and_loads_no_library(places, tmp_path):
    link = tmp_path / "shstk.py"
    link.symlink_to(places.plain / "share" / "shstk" / "shstk-gdb.py")
    mapped = "python print('libshstk' in open('/proc/self/maps').read())"
    result = run(need("gdb"), "-nx", "-batch", "-ix", link, "-ex", mapped)
    assert (result.stdout, result.stderr) == ("False\n", "")


def test_uninstall_leaves_no_file(places):
    assert places.undone.is_dir()
    assert files_in(places.undone) == set()
    assert list(places.undone.rglob("*shstk*")) == []


def test_the_tarball_holds_the_source_and_building_changes_none_of_it(places):
    with tarfile.open(places.tarball) as archive:
        names = {member.name.split("/", 1)[1] for member in archive if not member.isdir()}
    assert (names, places.changed) == (places.tracked, "")

"""Each way in which debug information is kept apart from its program, or packed."""

import os
import shutil

import pytest

from support.symbols import (
    SOURCES,
    build,
    build_id,
    by_build_id,
    chain,
    inlined_chain,
    run_probed,
    split_off_debug_file,
    symbol_address,
)
from support.tools import need, run

NO_NAMES = [(None, None)]


@pytest.fixture
def program(tmp_path):
    return build("calls.c", tmp_path / "bin" / "calls")


def inlined(program, *options, **expectations):
    return chain(program.path, program.call("inlined"), *options, **expectations)


def test_by_build_id(program, tmp_path):
    split_off_debug_file(program.path, by_build_id(tmp_path / "second", program.path))
    assert inlined(program) == NO_NAMES
    directories = ["--debug-dir", tmp_path / "bin", "--debug-dir", tmp_path / "second"]
    assert inlined(program, *directories) == inlined_chain()


def test_loose_in_a_debug_dir(program, tmp_path):
    split_off_debug_file(program.path, tmp_path / "debug" / "calls.debug")
    assert inlined(program, "--debug-dir", tmp_path / "debug") == inlined_chain()


def test_debug_file_on_its_own(program, tmp_path):
    debug_file = split_off_debug_file(program.path, tmp_path / "calls.debug")
    assert chain(debug_file, program.call("inlined")) == inlined_chain()


@pytest.mark.parametrize("identity", ["sha1", "none"])
@pytest.mark.parametrize("place", ["bin/x.dbg", "bin/.debug/x.dbg", "bin/.debug/calls", "global"])
def test_debug_link(place, identity, tmp_path):
    program = build("calls.c", tmp_path / "bin" / "calls", f"-Wl,--build-id={identity}")
    place = f"debug{tmp_path}/bin/x.dbg" if place == "global" else place
    split_off_debug_file(program.path, tmp_path / place, link=True)
    (tmp_path / "debug").mkdir(exist_ok=True)
    (tmp_path / "link").symlink_to(program.path)
    found = chain(tmp_path / "link", program.call("inlined"), "--debug-dir", tmp_path / "debug")
    assert found == inlined_chain()


@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_debug_link_to_another_build(identity, tmp_path):
    program = build("calls.c", tmp_path / "calls", f"-Wl,--build-id={identity}")
    other = build("calls.c", tmp_path / "other", "-O1", f"-Wl,--build-id={identity}")
    debug_file = split_off_debug_file(program.path, tmp_path / "calls.debug", link=True)
    split_off_debug_file(other.path, debug_file)
    assert inlined(program, warning=f"{debug_file} is of another build") == NO_NAMES


def test_debug_link_to_a_fifo(program, tmp_path):
    debug_file = split_off_debug_file(program.path, tmp_path / "bin" / "x.dbg", link=True)
    debug_file.unlink()
    os.mkfifo(debug_file)
    assert inlined(program, warning="is not a regular file") == NO_NAMES


@pytest.mark.parametrize("codec", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(program, codec):
    size = program.path.stat().st_size
    run("objcopy", f"--compress-debug-sections={codec}", program.path)
    assert program.path.stat().st_size < size
    assert inlined(program) == inlined_chain()


def test_mini_debug_info(program, tmp_path):
    run("objcopy", "--only-keep-debug", program.path, tmp_path / "mini")
    run("strip", "--strip-debug", tmp_path / "mini")
    run(need("xz"), tmp_path / "mini")
    run("strip", program.path)
    run("objcopy", f"--add-section=.gnu_debugdata={tmp_path}/mini.xz", program.path)
    assert inlined(program) == [("outer", None)]

    (tmp_path / "cut.xz").write_bytes((tmp_path / "mini.xz").read_bytes()[:200])
    run("objcopy", f"--update-section=.gnu_debugdata={tmp_path}/cut.xz", program.path)
    assert inlined(program, warning="MiniDebugInfo") == NO_NAMES


def share_through_dwz(program, shared, *options):
    twin = shutil.copy(program.path, program.path.with_name("twin"))
    shared.parent.mkdir(parents=True, exist_ok=True)
    run(need("dwz"), "-m", shared, *options, program.path, twin)
    assert b"innermost" not in program.path.read_bytes()


@pytest.mark.parametrize("options", [[], ["--relative"], ["--dwarf-5"]])
def test_dwz(program, options, tmp_path):
    share_through_dwz(program, tmp_path / "shared" / "common", *options)
    assert inlined(program) == inlined_chain()


def test_dwz_with_cxx(tmp_path):
    program = build("names.cc", tmp_path / "names")
    before = {label: chain(program.path, program.call(label)) for label in program.offsets}
    share_through_dwz(program, tmp_path / "common")
    assert {label: chain(program.path, program.call(label)) for label in before} == before


def test_dwz_file_that_has_moved(program, tmp_path):
    shared = tmp_path / "common"
    share_through_dwz(program, shared)
    digits = build_id(shared)
    shared.rename(by_build_id(tmp_path / "debug", shared))
    assert inlined(program, "--debug-dir", tmp_path / "debug") == inlined_chain()

    os.mkfifo(shared)
    *calls, function = inlined(program, warning=digits)
    assert [name for name, _ in calls] == [None, None]
    assert function == inlined_chain()[-1]


SPLIT_BUILDS = ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5"]


def build_split(command, directory):
    """Two units, so that the second has offsets into the tables that they share."""
    directory.mkdir(parents=True)
    compiler, *flags = command.split()
    sources = [SOURCES / "probe.c", SOURCES / "calls.c"]
    flags += ["-g", "-O2", "-gsplit-dwarf", "-D_GNU_SOURCE"]
    run(need(compiler), *flags, "-c", *sources, cwd=directory)
    run(compiler, "probe.o", "calls.o", "-o", "calls", cwd=directory)
    return run_probed(directory / "calls")


@pytest.mark.parametrize("command", SPLIT_BUILDS)
def test_split_dwarf(command, tmp_path):
    program = build_split(command, tmp_path / "objects")
    program.path = program.path.rename(tmp_path / "calls")
    assert inlined(program) == inlined_chain()

    in_root = tmp_path / "root" / tmp_path.relative_to("/")
    in_root.mkdir(parents=True)
    (tmp_path / "objects").rename(in_root / "objects")
    assert inlined(program, "--sysroot", tmp_path / "root") == inlined_chain()
    assert inlined(program, "--debug-dir", in_root / "objects") == inlined_chain()
    assert inlined(program, warning="calls.dwo is missing")[-1][0] == "outer"


@pytest.mark.parametrize("command", SPLIT_BUILDS)
def test_split_dwarf_package(command, tmp_path):
    program = build_split(command, tmp_path / "objects")
    packer = need("dwp" if command == "gcc -gdwarf-4" else "llvm-dwp-19")
    run(packer, "probe.dwo", "calls.dwo", "-o", "calls.dwp", cwd=tmp_path / "objects")
    for unit in (tmp_path / "objects").glob("*.dwo"):
        unit.unlink()
    assert inlined(program) == inlined_chain()


@pytest.mark.parametrize("command", SPLIT_BUILDS)
def test_split_unit_that_is_wrong(command, tmp_path):
    program = build_split(command, tmp_path / "objects")
    unit = tmp_path / "objects" / "calls.dwo"
    shutil.copy(tmp_path / "objects" / "probe.dwo", unit)
    assert [name for name, _ in inlined(program, warning="of another build")] == ["outer"]
    unit.unlink()
    os.mkfifo(unit)
    assert [name for name, _ in inlined(program, warning="not a regular file")] == ["outer"]


@pytest.mark.native
def test_system_debug_file_of_libc():
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    ((name, line),) = chain(libc, symbol_address(libc, "abort", "--dynamic"))
    assert name == "abort"
    assert line, "needs libc6-dbg"

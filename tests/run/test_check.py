"""shstk-run --check."""

import errno
import os
import re
import subprocess

import pytest

from support.tools import ARCH, BUILD, LOADER, ROOT, compile_program, run
from vm.machine import has_shadow_stack

RUN = BUILD / "shstk-run"
MARK = ["-fcf-protection", "-Wl,-z,shstk"]
MARK_NAME = {"x86_64": "SHSTK", "aarch64": "GCS"}[ARCH]
ON_X86_64 = pytest.mark.only("x86_64", "the words, flags and boot options are that machine's")


def findings(output):
    """Each topic's grade and text. A failure or a warning must come with a remedy."""
    found = {}
    for grade, topic, text in re.findall(r"^(\S.{5})(.{17})(.*\n(?: .*\n)*)", output, re.MULTILINE):
        if grade.strip() in ("ok", "note", "warn", "FAIL"):
            found[topic.strip()] = (grade.strip(), text)
            assert grade.strip() == "ok" or "-> " in text
    return found


def check(*arguments, **options):
    return findings(run(RUN, "--check", *arguments, status=None, **options).stdout)


def unmarked(program):
    """The file names that it lists, between the finding and its remedy."""
    lines = check(program)[f"{MARK_NAME} mark"][1].splitlines()[1:-1]
    return {os.path.basename(word) for line in lines for word in line.split()}


@pytest.fixture(scope="module")
def other_machine(tmp_path_factory):
    sources = [path for path in ROOT.glob("runtime/run/*.c") if path.name != "main.c"]
    sources += ROOT.glob(f"runtime/run/{ARCH}/*.c")
    sources += ROOT.glob(f"runtime/lib/arch/{ARCH}/probe.c")
    shared = ["elf/reader.c", "sys/filter.c", "sys/peek.c", "sys/system.c"]
    sources += [ROOT / "runtime/lib" / name for name in shared]
    sources += [ROOT / f"common/{name}.c" for name in ["complain", "program", "text"]]
    output = tmp_path_factory.mktemp("check") / "other-machine"
    return compile_program("run/other_machine.c", output, f"-I{ROOT}", *sources)


CAUSES_ON_ARM = [
    ((0, 1, "", "6.13", "quiet"), {}),
    ((errno.EINVAL, 1, "", "6.1.0-18", ""), {"kernel": "6.13 or later"}),
    ((errno.ENOMEM, 1, "", "6.13", ""), {"kernel": "ulimit"}),
]


@pytest.mark.parametrize(
    ("machine_facts", "failures"),
    CAUSES_ON_ARM
    if ARCH == "aarch64"
    else [
        ((0, 1, "KVM", "6.12", "quiet"), {}),
        ((errno.EOPNOTSUPP, 0, "", "6.12", ""), {"CPU": "shstk-cc"}),
        ((errno.EOPNOTSUPP, 0, "KVM", "6.12", ""), {"CPU": "no shadow", "virtual machine": "KVM"}),
        ((errno.EINVAL, 1, "", "6.1.0-18", ""), {"kernel": "6.6 or later"}),
        ((errno.EINVAL, 1, "", "6.10.2", ""), {"kernel": "built without"}),
        ((errno.EOPNOTSUPP, 1, "", "6.12", "ro nousershstk"), {"boot options": "nousershstk"}),
        ((errno.EOPNOTSUPP, 1, "", "6.12", "clearcpuid=pku,shstk"), {"boot options": "pku,shstk"}),
        ((errno.EOPNOTSUPP, 1, "", "6.12", "clearcpuid=pku -- nousershstk"), {"kernel": "refuses"}),
        ((errno.ENOMEM, 1, "", "6.12", ""), {"kernel": "ulimit"}),
    ],
)
def test_each_cause_is_told_apart(other_machine, machine_facts, failures):
    found = findings(run(other_machine, *map(str, machine_facts), status=None).stdout)
    del found["runtime"]  # There is none beside this stand-in.
    assert {topic for topic in found if found[topic][0] == "FAIL"} == set(failures)
    for topic, words in failures.items():
        assert words in found[topic][1]


def test_this_machine_fits_one_screen():
    output = run(RUN, "--check", "true", status=0 if has_shadow_stack() else 1).stdout
    assert {"CPU", "kernel", "boot options", "glibc", "core_pattern"} <= set(findings(output))
    assert len(output.splitlines()) <= 24


def test_a_capable_machine_passes(machine, tmp_path):
    result = machine.run(f"{RUN} --check sh", cwd=tmp_path)
    assert result.returncode == 0
    assert {grade for grade, _ in findings(result.stdout).values()} <= {"ok", "note"}


@ON_X86_64
def test_the_manuals_transcript_is_true(guest, tmp_path):
    def essence(text):
        return re.sub(r"Linux \S+|\S+/libshstk", "", text)

    manual = (ROOT / "docs" / "shstk-run.md").read_text()
    command, shown = re.search(r"\$ shstk-run (--check .*?)\n(.*?)```", manual, re.DOTALL).groups()
    assert essence(guest.run(f"ulimit -Sc 0; {RUN} {command}", tmp_path).stdout) == essence(shown)


def test_core_settings(guest, tmp_path):
    def pattern(text):
        return f"echo '{text}' >/proc/sys/kernel/core_pattern"

    cases = [
        ("ulimit -c 0", "ulimit -c", "warn", "hard limit"),
        ("ulimit -S -c 0", "ulimit -c", "warn", "ulimit -c unlimited"),
        ("ulimit -c 2048", "ulimit -c", "warn", "cut off at 1024 KiB"),
        ("echo 0x32 >/proc/self/coredump_filter", "coredump_filter", "warn", "echo 0x33"),
        (pattern("/absent/core.%p"), "core_pattern", "warn", "create /absent"),
        (pattern("|/bin/false"), "core_pattern", "warn", "thrown away"),
        (pattern("|/lib/systemd/systemd-coredump %c"), "core_pattern", "ok", "coredumpctl"),
        (pattern("|/bin/keep") + "; ulimit -c 0", "ulimit -c", "ok", "does not apply"),
        (pattern(""), "core_pattern", "warn", "no cores"),
    ]
    script = "\n".join(f"({case[0]}; {RUN} --check >{i})" for i, case in enumerate(cases))
    guest.run(script, cwd=tmp_path)
    for i, (setting, topic, grade, words) in enumerate(cases):
        found = findings((tmp_path / str(i)).read_text())[topic]
        assert found[0] == grade, setting
        assert words in found[1]


@ON_X86_64
@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_marks_are_read_and_nothing_is_run(tmp_path, tags):
    (tmp_path / "lib").mkdir()
    shared = ["-shared", "-fPIC"]
    plain = compile_program("run/library.c", tmp_path / "lib" / "libplain.so", *shared)
    marked = compile_program("run/library.c", tmp_path / "lib" / "libmarked.so", *shared, *MARK)
    link = [f"-L{plain.parent}", f"-Wl,--no-as-needed,{tags},-rpath,$ORIGIN/lib", "-lplain"]
    program = compile_program("run/pointer.c", tmp_path / "program", *MARK, *link, "-lmarked")
    assert unmarked(program) & {plain.name, marked.name, program.name} == {plain.name}
    assert "library ran" not in run(RUN, "--check", program, status=None).stdout
    plain.unlink()
    assert "libplain.so was not found" in check(program)["libraries"][1]


@pytest.mark.native
@pytest.mark.parametrize("program", ["/usr/bin/gdb", "/usr/bin/perl"])
def test_it_finds_the_objects_that_the_loader_finds(program):
    loaded = [program, *re.findall(r"(/\S+) \(0x", run("ldd", program).stdout)]
    lacking = [path for path in loaded if MARK_NAME not in run("readelf", "-n", path).stdout]
    assert unmarked(program) == set(map(os.path.basename, lacking))


def test_it_reads_the_programs_own_glibc(tmp_path, cet_glibc):
    loader = f"-Wl,--dynamic-linker={cet_glibc}/lib64/{LOADER}"
    program = compile_program("run/pointer.c", tmp_path / "program", loader)
    assert {"x86_64": "2.39 has CET code", "aarch64": "2.41 has GCS code"}[ARCH] in check(program)[
        "glibc"
    ][1]


def test_a_static_program_fails(tmp_path):
    program = compile_program("run/pointer.c", tmp_path / "static", "-static")
    assert findings(run(RUN, "--check", program, status=1).stdout)["program"][0] == "FAIL"


@pytest.mark.native
@pytest.mark.parametrize(("refusal", "coloured"), [("", True), ("1", False)])
def test_colour_is_for_terminals(refusal, coloured):
    reader, terminal = os.openpty()
    environment = {"TERM": "xterm", "NO_COLOR": refusal}
    subprocess.run([RUN, "--check"], stdout=terminal, env=environment, check=False)
    assert (b"\x1b[" in os.read(reader, 4096)) == coloured
    os.close(reader)
    os.close(terminal)
    assert "\x1b" not in run(RUN, "--check", env=environment, status=None).stdout

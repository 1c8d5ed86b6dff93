"""The crash record in real reporters' dumps. The truth is the core of the same crash."""

import functools
import struct
from pathlib import Path

import pytest

from support import breakpad, minidump_writers, musl
from support.compilers import SHSTK_CC
from support.native_cores import kernel_leaves_cores
from support.runtime import pkg_config
from support.tools import CROSS, PROGRAMS, compile_program, run
from support.traces import functions, trace

SOURCE = PROGRAMS / "minidump" / "recorded.c"
SMASHED = [
    *("smash", "smash_and_fault", "large", "deep", "alternate", "in_thread", "survived"),
    *("forked", "sandboxed"),
]
INTACT = ["fault", "assertion"]
OTHERS = ["exhausted", "together", "sleepers", "moved", "storm", "requested"]
BUILDS = {
    "software": ["-O2", "-fno-stack-protector"],
    "software-canary": ["-O0", "-fstack-protector-strong"],
    "software-static": ["-O2", "-fno-stack-protector", "-static"],
    "hardware": ["-O2", "-fno-stack-protector"],
}
HARDWARE = pytest.param("hardware", marks=pytest.mark.hardware)
KINDS = ["software", HARDWARE]


def machine_for(request, build):
    if build == "hardware":
        return request.getfixturevalue("machine")
    return request.getfixturevalue("plain_machine" if CROSS or kernel_leaves_cores() else "guest")


@pytest.fixture(scope="module")
def crashed(request, tmp_path_factory):
    """Gives the folder in which a build has left a dump and a core of each case."""

    @functools.cache
    def folder_of(build):
        folder = tmp_path_factory.mktemp(build)
        flags, settings = BUILDS[build], "SHSTK_ENABLE=1" * (build == "hardware")
        if build == "hardware":
            flags = [*flags, "-Wl,--no-as-needed", *pkg_config("--libs", "shstk")]
        launcher = None if build == "hardware" else SHSTK_CC
        breakpad.build(SOURCE, folder / "recorded", *flags, launcher=launcher)
        lines = ["ulimit -c unlimited; ulimit -s 1024"]
        more = {"software": OTHERS, "hardware": OTHERS, "software-canary": ["canary_alone"]}
        cases = SMASHED + INTACT + more.get(build, [])
        for number, case in enumerate(cases):
            order = "first" if number % 2 else "1"
            lines += [
                f"{settings} MINIDUMP={case}.dmp MINIDUMP_RECORD={order} ./recorded {case}",
                f"[ ! -e core ] || mv core {case}.core",
            ]
        machine_for(request, build).run("\n".join(lines), cwd=folder)
        return folder

    return folder_of


def reports(folder, case):
    return [trace("--check", folder / f"{case}.{kind}") for kind in ("dmp", "core")]


def chain(thread):
    return [(frame["pc"], frame["source"], frame["gap_before"]) for frame in thread["frames"]]


def verdict(thread):
    return thread["check"]["verdict"]


@pytest.mark.parametrize("case", SMASHED + INTACT)
@pytest.mark.parametrize("build", [*list(BUILDS)[:-1], HARDWARE])
def test_the_dump_gives_what_the_core_gives(crashed, build, case):
    dump, core = reports(crashed(build), case)
    ours, truth = dump["threads"][0], core["threads"][0]
    assert ours["shadow_stack"] == truth["shadow_stack"]
    assert ours["shadow_stack"]["kind"] == build.partition("-")[0]
    assert chain(ours) == chain(truth)
    assert "descend" in functions(ours["frames"])
    assert ours["complete"] == truth["complete"]
    assert ours["refused_return"] == truth["refused_return"]
    assert verdict(ours) == verdict(truth) == ("damaged" if case in SMASHED else "intact")
    assert dump["signature"] == core["signature"]
    assert ours["check"]["suspect"] == truth["check"]["suspect"]
    assert not any("crash record" in warning for warning in dump["warnings"])


@pytest.mark.parametrize("build", [*list(BUILDS)[:-1], HARDWARE])
def test_the_abort_message_is_recorded(crashed, build):
    dump, core = reports(crashed(build), "assertion")
    assert "excess == 0" in dump["cause"]["message"]
    assert dump["cause"] == core["cause"]


def test_the_canary_is_recorded(crashed):
    dump, core = (
        report["threads"][0]["check"]
        for report in reports(crashed("software-canary"), "canary_alone")
    )
    assert "canary" in {slot["kind"] for slot in dump["damage"]}
    assert dump["damage"] == core["damage"]


@pytest.mark.parametrize("build", KINDS)
def test_an_exhausted_stack_gives_its_newest_frames(crashed, build):
    dump, core = (report["threads"][0] for report in reports(crashed(build), "exhausted"))
    assert 3000 < len(dump["frames"]) < len(core["frames"])
    assert chain(dump) == chain(core)[: len(dump["frames"])]
    assert dump["incomplete_code"] == "truncated"
    assert verdict(dump) != "damaged"


@pytest.mark.parametrize("case", ["together", "storm"])
@pytest.mark.parametrize("build", KINDS)
def test_other_threads_signals_do_not_displace_a_crash(crashed, build, case):
    first, *others = trace("--check", crashed(build) / f"{case}.dmp")["threads"]
    assert first["shadow_stack"]["kind"] == build
    assert first["complete"]
    assert verdict(first) == "damaged"
    assert functions(first["frames"])[1:3] == ["smash_then", "cushioned"]
    assert case == "together" or "damaged" not in map(verdict, others)


@pytest.mark.parametrize("build", KINDS)
def test_threads_that_sleep_have_their_entries(crashed, build):
    dump, core = reports(crashed(build), "sleepers")
    truths = {thread["tid"]: thread for thread in core["threads"]}
    _, smashed, intact = sorted(dump["threads"], key=lambda thread: thread["tid"])
    for thread in (smashed, intact):
        assert thread["shadow_stack"]["kind"] == build
    assert chain(intact)[1:] == chain(truths[intact["tid"]])[1:]
    assert verdict(smashed) == "damaged"
    assert verdict(intact) != "damaged"
    if build == "software":
        assert chain(smashed)[1:] == chain(truths[smashed["tid"]])[1:]
    else:
        assert "cushioned" in functions(smashed["frames"] + smashed["candidates"])


@pytest.mark.parametrize("build", KINDS)
def test_threads_that_moved_show_nothing_stale(crashed, build):
    dump, core = reports(crashed(build), "moved")
    truths = {thread["tid"]: thread for thread in core["threads"]}
    assert len(dump["threads"]) == 4
    for thread in dump["threads"][1:]:
        shown, true = functions(thread["frames"]), functions(truths[thread["tid"]]["frames"])
        assert shown[shown.index("arrive") :] == true[true.index("arrive") :]
        assert verdict(thread) != "damaged"
        assert not thread["candidates"]


@pytest.mark.parametrize("build", KINDS)
def test_a_requested_dump_ignores_a_signal_that_was_survived(crashed, build):
    (thread,) = trace("--check", crashed(build) / "requested.dmp")["threads"]
    names = functions(thread["frames"])
    assert names[names.index("requested") :][:5] == ["requested", *["descend"] * 3, "main"]
    assert not {"fault", "survive"} & set(names)
    assert verdict(thread) != "damaged"
    assert "crash record" in thread["incomplete_reason"]


@pytest.mark.native
@pytest.mark.parametrize("case", ["smash", "large", "sleepers"])
def test_crashpad_carries_the_record_as_a_stream(crashed, tmp_path, case):
    client = [SOURCE.with_name(name) for name in ("crashpad_handler.c", "crashpad_info.c")]
    program = tmp_path / "recorded"
    compile_program(SOURCE, program, *BUILDS["software"], *client, launcher=SHSTK_CC)
    dump = trace("--check", minidump_writers.write(program, "crashpad", case))
    core = trace("--check", crashed("software") / f"{case}.core")

    def summary(report):
        return sorted(
            (thread["shadow_stack"]["kind"], functions(thread["frames"]), verdict(thread))
            for thread in report["threads"]
        )

    assert summary(dump) == summary(core)


def test_a_repaired_dump_keeps_its_shadow_stacks(crashed, tmp_path):
    for case in ("smash_and_fault", "sleepers"):
        before = trace("--repair", tmp_path / case, crashed("software") / f"{case}.dmp")["threads"]
        after = trace("--check", tmp_path / case)["threads"]
        assert list(map(chain, after)) == list(map(chain, before))
        assert {verdict(thread) for thread in after} == {"intact"}


def edited(folder: Path, output: Path, offset: int, value: int) -> Path:
    data = bytearray((folder / "smash_and_fault.dmp").read_bytes())
    struct.pack_into("<I", data, data.index(b"SHSTKCRS\1\0\0\0") + offset, value)
    output.write_bytes(data)
    return output


@pytest.mark.parametrize(
    ("offset", "value", "words"),
    [
        (8, 2, "of version 2"),
        (24, 1 << 31, "is corrupt"),  # the record's size
        (64, 8, "is corrupt"),  # the first part's
        (64 + 24, 1 << 30, "is corrupt"),  # its number of entries
        (64 + 28, 1 << 30, "is corrupt"),  # and of words
    ],
)
def test_a_bad_record_is_named_and_left_out(crashed, tmp_path, offset, value, words):
    report = trace(edited(crashed("software"), tmp_path / "bad.dmp", offset, value))
    assert sum(words in warning for warning in report["warnings"]) == 1
    assert not report["threads"][0]["shadow_stack"]
    assert functions(report["threads"][0]["frames"])[:2] == ["fault", "smash_then"]


def test_the_record_holds_little_data_from_the_stack(crashed):
    data = (crashed("software") / "large.dmp").read_bytes()
    record = data[data.index(b"SHSTKCRS\1\0\0\0") :][: 256 << 10]
    assert 32 <= record.count(b"A" * 8) <= 66  # from around the slot, of the buffer's 10,240


@pytest.mark.kernel
@pytest.mark.parametrize("link", ["dynamic", "static"])
@pytest.mark.parametrize("libc", ["glibc", pytest.param("musl", marks=pytest.mark.native)])
def test_a_correct_program_sees_no_change(tmp_path, libc, link):
    source, flags = PROGRAMS / "minidump" / "unseen.c", musl.LINKS[link]
    if libc == "musl":
        run(musl.build(source, tmp_path / "unseen", *flags))
    else:
        run(compile_program(source, tmp_path / "unseen", "-O2", *flags, launcher=SHSTK_CC))


@pytest.mark.kernel
def test_an_overflow_through_thread_local_storage(tmp_path):
    flags = ["-fno-stack-protector", "-Wl,-z,now"]
    program = compile_program("minidump/runaway.c", tmp_path / "runaway", *flags, launcher=SHSTK_CC)
    # The kernel runs no handler in a thread whose rseq area has been overwritten.
    run("env", "GLIBC_TUNABLES=glibc.pthread.rseq=0", program)

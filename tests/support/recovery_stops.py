"""Intact cores of packaged programs at work, each with its true chain as GDB unwinds it."""

import contextlib
import functools
import hashlib
import json
import os
import random
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from support import lua
from support.cores import MACHINE, NT_PRSTATUS, PAGE, Core
from support.real_programs import REAL_PROGRAMS, WORKLOADS
from support.tools import BUILD, CROSS, PROGRAMS, need, run
from vm import arm_downloads
from vm.cache import making
from vm.machine import Guest
from vm.qemu import WITHOUT_GCS

CACHE = Path(os.environ.get("SHSTK_STOPS", BUILD / "recovery"))
SCRIPTS = PROGRAMS / "bt" / "recovery"
RECORDER = Path(__file__).with_name("recovery_gdb.py")
LEAST_FRAMES = 5
LARGEST_SEGMENT = 2 << 20
EMULATED_SECONDS = (0.3, 1.5)  # from a program's start to its stop


def _text(folder):
    chance = random.Random(1)
    words = [f"{''.join(chance.choices('abcdefghij', k=5))}{number}" for number in range(3000)]
    lines = (" ".join(chance.choices(words, k=8)) + "\n" for _ in range(100_000))
    (folder / "input").write_text("".join(lines))
    return folder / "input"


def _like(name):
    """The workloads that the same program, built from source, is timed on."""
    return lambda folder: list(REAL_PROGRAMS[name].workloads(folder).values())


def _sed(folder):
    script = r"s/([a-e]+)([0-9]+)/\2\U\1/g; /^[0-9]{2}[A-C]/{h;y/abc/xyz/;G}; s/(.)\1/&&/2"
    return [["-E", script, _text(folder)]]


def _sort(folder):
    text = _text(folder)
    return [["--parallel=1", "-S1M", "-T.", *keys, text] for keys in (["-fk3"], ["-Vk2"], ["-R"])]


def _git(folder):
    git = [need("git"), "-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    lines = _text(folder).read_text().splitlines(keepends=True)[:4000]
    chance = random.Random(1)
    run(*git, "init", "-q")
    for number in range(40):
        for _ in range(100):
            lines[chance.randrange(len(lines))] = chance.choice(lines)
        (folder / "notes").write_text("".join(lines))
        run(*git, "add", "notes")
        run(*git, "commit", "--no-gpg-sign", "-qm", f"Change {number}")
    commands = ("log -p --word-diff", "blame -M notes", "log --stat --patience -G a+b[0-9]")
    return [["--no-pager", *command.split()] for command in commands]


def _cc1plus(folder):
    run(need("g++"), "-std=c++20", "-E", WORKLOADS / "library.cc", "-o", folder / "input")
    return [["-quiet", "-fpreprocessed", "-std=c++20", "-O2", "-g", "input", "-o", "/dev/null"]]


@dataclass(frozen=True)
class Subject:
    workloads: object  # from a folder for its input, to lists of arguments
    pause: float = 0.05  # the most seconds between stops
    locate: object = None  # from that folder to the program, if it is not a packaged command


def _built_lua(*flags, **options):
    return Subject(_like("lua"), locate=lambda folder: lua.build(folder / "lua", *flags, **options))


def _stripped(build):
    def locate(folder):
        program = build(folder)
        run(need("strip"), program)
        return program

    return locate


def _ripgrep(folder):
    text = _text(folder)
    patterns = (r"(\w+)\d{2}\b.*\b([a-e]+)1", r"(?i)\b[a-f]{3}\w*7 \w+")
    return [
        ["-j1", "--color=always", "-n", "-r", "$1", pattern, *[text] * 20] for pattern in patterns
    ]


def _bat(_):
    return [["--color=always", "--paging=never", *sorted(WORKLOADS.iterdir()) * 10]]


SUBJECTS = {
    "lua5.4": Subject(_like("lua")),
    "perl": Subject(lambda _: [[SCRIPTS / "work.pl"]]),
    "python3": Subject(lambda _: [[SCRIPTS / "work.py"]]),
    "sqlite3": Subject(_like("sqlite")),
    "jq": Subject(_like("jq"), 0.1),
    "bash": Subject(lambda _: [[SCRIPTS / "work.bash"]]),
    "gawk": Subject(lambda folder: [["-f", SCRIPTS / "work.awk", _text(folder)]]),
    "sed": Subject(_sed),
    "make": Subject(lambda _: [["-nf", SCRIPTS / "work.mk"]]),
    "git": Subject(_git),
    "sort": Subject(_sort),
    "xz": Subject(lambda folder: [["-2cT3", "--block-size=300K", _text(folder)]]),
    "ruby": Subject(lambda _: [[SCRIPTS / "work.rb"]]),
    "bc": Subject(lambda _: [["-lq", SCRIPTS / "work.bc"]]),
    "cc1plus": Subject(
        _cc1plus, 0.6, lambda _: run(need("g++"), "-print-prog-name=cc1plus").stdout.strip()
    ),
    "lua-fp": _built_lua("-fno-omit-frame-pointer"),
}
# No weight of the search has been tuned on these: stripped static programs, C++ and Rust.
UNTUNED = {
    "bash-static": SUBJECTS["bash"],
    "lua-static": Subject(
        _like("lua"), locate=_stripped(lambda folder: lua.build(folder / "lua", "-static"))
    ),
    "cxx": Subject(
        _like("cxx"), locate=_stripped(lambda folder: REAL_PROGRAMS["cxx"].build(folder, ["g++"]))
    ),
    "rg": Subject(_ripgrep),
    "batcat": Subject(_bat),
}
SUBJECTS |= UNTUNED
if CROSS:
    # Those that the guest has. Arm's compilers keep frame pointers unless they are told not to.
    SUBJECTS = {
        name: SUBJECTS[name] for name in ("lua5.4", "perl", "python3", "bash", "sed", "sort")
    }
    SUBJECTS["lua-nofp"] = _built_lua("-fomit-frame-pointer")
    SUBJECTS["lua-clang"] = _built_lua(compiler="clang")


def _built(name, compiler, *flags):
    def build(folder):
        return REAL_PROGRAMS[name].build(folder, [compiler], flags)

    return Subject(_like(name), 0.1, build)


def _objdump(_):
    return [["-dC", need("gdb")]]


# These serve only to score unwinding without CFI, which has not been tuned on them.
FURTHER = {"cxx-clang": _built("cxx", "clang")}
if CROSS:
    FURTHER["cxx"] = _built("cxx", "gcc")
else:
    FURTHER["jq-clang"] = _built("jq", "clang")
    FURTHER["lua-small"] = _built("lua", "gcc", "-Os")
    FURTHER["objdump"] = Subject(_objdump)
ALL_SUBJECTS = SUBJECTS | FURTHER
UNSEEN_WITHOUT_CFI = {*FURTHER, *(("bash", "sed", "sort", "lua-clang") if CROSS else UNTUNED)}


@dataclass(frozen=True)
class Stop:
    program: str
    number: int
    folder: Path

    @property
    def core(self):
        return self.folder / f"{self.number}.core"

    @property
    def executable(self):
        return (self.folder / "program").resolve()

    @functools.cached_property
    def truth(self):
        return json.loads(self.core.with_suffix(".json").read_text())


def _shrink(stop):
    """Leave out the bulk of large heaps and files, and the unused depths of stacks."""
    core = Core.read(stop.core)
    statuses = [note for note in core.notes if note.type == NT_PRSTATUS]
    pointers = [Core([note], []).register(MACHINE.sp) for note in statuses]
    for segment in core.segments:
        if any(segment.address <= pointer < segment.end for pointer in pointers):
            zeros = len(segment.data) - len(segment.data.lstrip(b"\0"))
            segment.hole = max(0, zeros // PAGE - 1) * PAGE
            del segment.data[: segment.hole]
        elif len(segment.data) > LARGEST_SEGMENT:
            del segment.data[PAGE:]
    core.write(stop.core)


def _fingerprint(program):
    """Cores are of no use once the program or a library has been replaced."""
    if not program.exists():
        return "absent"
    listing = "" if CROSS else run("ldd", program, status=None).stdout
    words = [str(arm_downloads.sysroot() / "usr")] if CROSS else listing.split()
    libraries = [word for word in words if word.startswith("/")]
    times = [os.stat(path).st_mtime_ns for path in (program, *libraries)]
    return hashlib.sha256(repr(times).encode() + RECORDER.read_bytes()).hexdigest()


def _gdb(folder, *arguments):
    command = [need("gdb"), "-nx", "-batch", "-iex", "set debug-file-directory", "-x", RECORDER]
    environment = {"PATH": os.defpath, "LANG": "C.UTF-8", "HOME": folder, "DEBUGINFOD_URLS": ""}
    environment["MALLOC_ARENA_MAX"] = "1"  # gcore would write 64 MiB for each thread's arena
    run(*command, *arguments, cwd=folder, env=environment, timeout=900)


def _record_here(stops, arguments):
    name, count = stops[0].program, len(stops)
    call = f"record({arguments!r}, {count}, {name!r}, {ALL_SUBJECTS[name].pause}, {LEAST_FRAMES})"
    _gdb(stops[0].folder, "-ex", f"python {call}", stops[0].executable)


def _record_in_guest(stops, arguments):
    """GDB is too slow there, so each stop is a run of its own, which the kernel dumps."""
    folder, chance = stops[0].folder, random.Random(stops[0].program)
    with contextlib.closing(Guest([PROGRAMS], cpu=WITHOUT_GCS)) as guest:
        for _ in range(10):
            wanted = [stop for stop in stops if not stop.core.with_suffix(".json").exists()]
            if not wanted:
                return
            script = "".join(
                f"{stop.executable} {chance.choice(arguments)} </dev/null >/dev/null &"
                f" sleep {chance.uniform(*EMULATED_SECONDS):.3f}; kill -TRAP $!; wait;"
                f" mv core {stop.core.name}\n"
                for stop in wanted
            )
            guest.run(script, folder, timeout=900)
            for stop in filter(lambda stop: stop.core.exists(), wanted):
                call = f"python save_truth({stop.number}, {LEAST_FRAMES})"
                _gdb(folder, "-ex", call, stop.executable, stop.core)
    raise AssertionError(f"too few stops of {stops[0].program} had a whole chain")


def _record(name, stops, link):
    subject, folder = ALL_SUBJECTS[name], link.parent
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    # Not by PATH alone, where a version manager's script may stand in for an interpreter.
    packaged = shutil.which(name, path=arm_downloads.sysroot() / "usr/bin" if CROSS else os.defpath)
    link.symlink_to(subject.locate(folder) if subject.locate else packaged or need(name))
    arguments = [shlex.join(map(str, words)) for words in subject.workloads(folder)]
    (_record_in_guest if CROSS else _record_here)(stops, arguments)
    for stop in stops:
        _shrink(stop)


def stops_of(name, count):
    """`count` stops of one program, recorded on first use. The moments depend on timing."""
    folder = CACHE / f"{name}-{count}"
    stops = [Stop(name, number, folder) for number in range(count)]
    stamp, link = folder / "fingerprint", folder / "program"
    with making(folder):
        if not (stamp.exists() and stamp.read_text() == _fingerprint(link)):
            _record(name, stops, link)
            stamp.write_text(_fingerprint(link))
    return stops

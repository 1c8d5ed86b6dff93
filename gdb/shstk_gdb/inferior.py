"""GDB's inferior as a target: a core, a process on this machine, or one behind gdbserver."""

import contextlib
import functools
import os
import re
import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import gdb

import shstk

from . import arch
from .downloads import Consent, Request

CRASH_SIGNALS = {
    signal.Signals[f"SIG{name}"]
    for name in ("SEGV", "BUS", "ILL", "FPE", "ABRT", "SYS", "QUIT", "XCPU", "XFSZ")
}
WORD = 8
WORD_MASK = (1 << 64) - 1
REMEDIES = shstk.Remedies(
    sysroot='"set sysroot"',
    debug_dir='"set debug-file-directory"',
    one_thread="select one thread, and leave -all out",
    all_threads='type "info shstk-bt -all" to see them all',
)

# Open files and their indexes are worth keeping from one command to the next.
_readers: dict[tuple[str, tuple[str, ...], tuple[str, ...]], tuple[shstk.Reader, Consent]] = {}


@dataclass
class ThreadState:
    tid: int
    machine: int = 0
    registers: dict[str, int] = field(default_factory=dict)  # none while it runs
    crash: shstk.Crash | None = None
    name: str = ""


def connection_type() -> str:
    connection = gdb.selected_inferior().connection
    return str(connection.type) if connection else ""


def thread_id(thread: gdb.InferiorThread) -> int:
    pid, lwp, tid = thread.ptid
    return int(lwp or tid or pid)


def word_at(address: int) -> int:
    return int.from_bytes(gdb.selected_inferior().read_memory(address, WORD), "little")


def output_of(command: str) -> str:
    """A command's output, in which paths need not be valid in GDB's character set."""
    try:
        text = str(gdb.execute(command, to_string=True))
    except UnicodeDecodeError as error:
        text = os.fsdecode(bytes(error.object))
    # Under MI, GDB 18 wraps even captured output in stream records, which hold C strings.
    if not text.startswith(('~"', '&"')):
        return text
    escaped = b"".join(re.findall(rb'^[~&]"(.*)"$', os.fsencode(text), re.MULTILINE))
    return os.fsdecode(escaped.decode("unicode_escape").encode("latin-1"))


@contextlib.contextmanager
def _errors_for_gdb() -> Iterator[None]:
    try:
        yield
    except shstk.Error as error:
        raise gdb.GdbError(f"Cannot trace the inferior: {error}.") from None


def read_thread(tid: int, newest: "gdb.Frame | gdb.PendingFrame") -> ThreadState:
    """Only GDB 17 and later have the shadow stack pointer."""
    state = ThreadState(tid, arch.of(newest).machine)
    with _errors_for_gdb():
        names = shstk.register_names(state.machine)
    for name in names:
        with contextlib.suppress(ValueError, gdb.error):
            state.registers[name] = int(newest.read_register(name)) & WORD_MASK
    return state


def read_crash() -> shstk.Crash | None:
    with contextlib.suppress(gdb.error):
        info = gdb.convenience_variable("_siginfo")
        if info is not None and int(info["si_signo"]) in CRASH_SIGNALS:
            address = int(info["_sifields"]["_sigfault"]["si_addr"]) & WORD_MASK
            return shstk.Crash(int(info["si_signo"]), int(info["si_code"]), address)
    return None


def _read_selected_thread() -> ThreadState:
    thread = gdb.selected_thread()
    state = ThreadState(thread_id(thread))
    if not thread.is_running():
        state = read_thread(state.tid, gdb.newest_frame())
        state.crash = read_crash()
    with contextlib.suppress(UnicodeError):
        state.name = thread.name or ""
    return state


def _read_all_threads() -> list[ThreadState]:
    selected = gdb.selected_thread()
    frame = None if selected.is_running() else gdb.selected_frame()
    states = []
    try:
        for thread in sorted(gdb.selected_inferior().threads(), key=lambda each: int(each.num)):
            thread.switch()
            states.append(_read_selected_thread())
    finally:
        selected.switch()
        if frame:
            frame.select()
    return sorted(states, key=lambda state: state.crash is None)


def _read_threads(*, every: bool) -> list[ThreadState]:
    """glibc's abort message may be another thread's, so after an abort all are read in any case."""
    if every:
        return _read_all_threads()
    selected = _read_selected_thread()
    if selected.crash is None or selected.crash.signal != signal.SIGABRT:
        return [selected]
    return [selected, *(state for state in _read_all_threads() if state.tid != selected.tid)]


def _read_memory(address: int, size: int) -> bytes:
    try:
        return bytes(gdb.selected_inferior().read_memory(address, size))
    except gdb.MemoryError:
        return b""


def _core_path() -> str:
    listing = output_of("info target")
    match = re.search(r"core dump file:\n\t`(.*?)', \s*file type elf", listing, re.DOTALL)
    if not match:
        raise gdb.GdbError("Cannot find GDB's core file. Run shstk-bt on it instead.")
    return match[1]


def _remote_layout() -> tuple[str, list[int]]:
    """The text of /proc/PID/maps and the auxiliary vector, rebuilt from what GDB prints."""
    number = r"0x([0-9a-f]+)\s+"
    rows = re.findall(
        rf"^\s*{number * 4}([-rwxps]{{4}}) *(.*?) ?$", output_of("info proc mappings"), re.MULTILINE
    )
    if not rows:
        raise gdb.GdbError("This target does not list its mappings. Use gdbserver on Linux.")
    maps = "".join(
        f"{a}-{b} {mode} {offset} 0:0 0 {path}\n" for a, b, _, offset, mode, path in rows
    )
    pairs = re.findall(r"^(\d+) +AT_\w+ .*? (0x[0-9a-f]+)", output_of("info auxv"), re.MULTILINE)
    return maps, [int(word, 0) for pair in pairs for word in pair]


def _local_path(address: int | None = None) -> str:
    """The library at an address, or else the program; "" if GDB reads it through the target."""
    space = gdb.current_progspace()
    try:
        path = space.filename if address is None else space.solib_name(address)
    except UnicodeError:
        return ""
    return "" if not path or path.startswith("target:") else str(path)


def _reader(request: Request) -> shstk.Reader:
    sysroot = str(gdb.parameter("sysroot")).removeprefix("target:")
    debug_dirs = tuple(filter(None, str(gdb.parameter("debug-file-directory")).split(os.pathsep)))
    ignore = tuple(gdb.string_to_argv(str(gdb.parameter("shstk-ignore") or "")))
    key = sysroot, debug_dirs, ignore
    if key not in _readers or _readers[key][1].may_now_give_more(request):
        _forget_readers()
        consent = Consent()
        reader = shstk.Reader(
            sysroot,
            debug_dirs=debug_dirs,
            ignore=ignore,
            remedies=REMEDIES,
            may_download=consent.is_given,
        )
        _readers[key] = reader, consent
    reader, consent = _readers[key]
    consent.request = request
    return reader


def _forget_readers(_event: object = None) -> None:
    while _readers:
        reader, _ = _readers.popitem()[1]
        reader.close()


def _describe(threads: Sequence[ThreadState]) -> shstk.Target:
    machine = max(thread.machine for thread in threads) or arch.of(gdb.selected_inferior()).machine
    registers = {thread.tid: thread.registers for thread in threads}
    target = shstk.Target(machine, _read_memory, registers, threads[0].crash)
    target.thread_names = {thread.tid: thread.name for thread in threads}
    if connection_type() != "native":
        target.maps, target.auxiliary_vector = _remote_layout()
    return target


@contextlib.contextmanager
def snapshot(
    tid: int,
    *,
    compare: bool = False,
    explain: bool = False,
    known: ThreadState | None = None,
    request: Request = Request.NONE,
) -> Iterator[shstk.Snapshot]:
    """A snapshot of the selected thread, given its ID, or with 0 of every thread.

    An unwinder must not ask GDB for frames, so it passes what it knows of the thread.
    """
    with _errors_for_gdb():
        # GDB would show what a core lacks as zeros, and before version 17 passes over the note with
        # the shadow stack pointer. So the engine reads the file itself.
        if connection_type() == "core":
            open_it = functools.partial(_reader(request).open_core, _core_path())
        else:
            threads = [known] if known else _read_threads(every=not tid)
            open_it = functools.partial(_reader(request).open_target, _describe(threads))
        with open_it(
            executable=_local_path(),
            thread=tid,
            compare=compare,
            explain=explain,
            defer=True,
            find_file=_local_path,
        ) as opened:
            yield opened


def install() -> None:
    gdb.events.new_objfile.connect(_forget_readers)
    gdb.events.clear_objfiles.connect(_forget_readers)

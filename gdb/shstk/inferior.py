"""GDB's inferior as a target: a core, a process on this machine, or one behind gdbserver."""

import contextlib
import os
import re
import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import gdb

from .engine import REGISTER_NAMES, Files, Session

CRASH_SIGNALS = {
    signal.Signals[f"SIG{name}"]
    for name in ("SEGV", "BUS", "ILL", "FPE", "ABRT", "SYS", "QUIT", "XCPU", "XFSZ")
}
WORD_MASK = (1 << 64) - 1

_open_files: dict[tuple[str, tuple[str, ...], int], Files] = {}


@dataclass
class ThreadState:
    tid: int
    registers: dict[str, int]
    crash: tuple[int, int, int] | None = None  # signal, code and address


def connection_type() -> str:
    connection = gdb.selected_inferior().connection
    return str(connection.type) if connection else ""


def thread_id(thread: gdb.InferiorThread) -> int:
    pid, lwp, tid = thread.ptid
    return int(lwp or tid or pid)


def output_of(command: str) -> str:
    """A command's output, in which paths need not be valid in GDB's character set."""
    try:
        return str(gdb.execute(command, to_string=True))
    except UnicodeDecodeError as error:
        return os.fsdecode(bytes(error.object))


def thread_features(tid: int, line: str = "x86_Thread_features") -> list[str]:
    """The words on one line of a native thread's status."""
    with contextlib.suppress(OSError), open(f"/proc/{tid}/status", errors="replace") as status:
        return next((text.split()[1:] for text in status if text.startswith(f"{line}:")), [])
    return []


def read_registers(frame: "gdb.Frame | gdb.PendingFrame") -> dict[str, int]:
    """Of the newest frame. Only GDB 17 and later have the shadow stack pointer."""
    if frame.architecture().name() not in ("i386:x86-64", "i386:x86-64:intel"):
        raise gdb.GdbError("Only x86-64 programs are supported.")
    values = {}
    for name in (*REGISTER_NAMES, "fs_base", "pl3_ssp"):
        with contextlib.suppress(ValueError, gdb.error):
            values[name] = int(frame.read_register(name)) & WORD_MASK
    return values


def _read_crash() -> tuple[int, int, int] | None:
    with contextlib.suppress(gdb.error):
        info = gdb.convenience_variable("_siginfo")
        if info is not None and int(info["si_signo"]) in CRASH_SIGNALS:
            address = int(info["_sifields"]["_sigfault"]["si_addr"]) & WORD_MASK
            return int(info["si_signo"]), int(info["si_code"]), address
    return None


def _read_selected_thread() -> ThreadState:
    thread = gdb.selected_thread()
    if thread.is_running():
        return ThreadState(thread_id(thread), {})
    return ThreadState(thread_id(thread), read_registers(gdb.newest_frame()), _read_crash())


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


def _read_selected_thread_and_rivals() -> list[ThreadState]:
    """glibc's abort message may be another thread's, which only their stacks can rule out."""
    selected = _read_selected_thread()
    if selected.crash is None or selected.crash[0] != signal.SIGABRT:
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


def _local(path: str | None) -> str:
    """GDB marks the files that it reads through the target."""
    return "" if not path or path.startswith("target:") else path


def _library_at(address: int) -> str:
    try:
        return _local(gdb.current_progspace().solib_name(address))
    except UnicodeError:
        return ""


def _executable() -> str:
    try:
        return _local(gdb.current_progspace().filename)
    except UnicodeError:
        return ""


def _files() -> Files:
    sysroot = str(gdb.parameter("sysroot")).removeprefix("target:")
    debug_dirs = tuple(filter(None, str(gdb.parameter("debug-file-directory")).split(os.pathsep)))
    native_pid = gdb.selected_inferior().pid if connection_type() == "native" else 0
    key = (sysroot, debug_dirs, native_pid)
    if key not in _open_files:
        _forget_files()
        _open_files[key] = Files(*key)
    return _open_files[key]


def _forget_files(_event: object = None) -> None:
    while _open_files:
        _open_files.popitem()[1].close()


def _describe_process(session: Session, threads: Sequence[ThreadState]) -> None:
    is_native = connection_type() == "native"
    session.set_memory(_read_memory)
    if is_native:
        session.read_native_layout(threads[0].tid)
    else:
        session.set_remote_layout(*_remote_layout())
    for thread in threads:
        session.add_thread(thread.tid, thread.registers, is_native)
    if threads[0].crash:
        session.set_signal(*threads[0].crash)


@contextlib.contextmanager
def collected(
    tid: int, *, compare: bool = False, registers: dict[str, int] | None = None
) -> Iterator[Session]:
    """A session that has collected the selected thread, given its ID, or with 0 every thread.

    An unwinder must not ask GDB for frames, so it passes the thread's registers.
    """
    with contextlib.closing(Session(_files(), _executable(), tid, compare)) as session:
        if connection_type() == "core":
            session.read_core(_core_path())
        elif registers:
            _describe_process(session, [ThreadState(tid, registers)])
        else:
            _describe_process(
                session, _read_selected_thread_and_rivals() if tid else _read_all_threads()
            )
        session.collect(_library_at)
        yield session


def install() -> None:
    gdb.events.new_objfile.connect(_forget_files)
    gdb.events.clear_objfiles.connect(_forget_files)

"""What is said when a slot has been overwritten."""

import os

import gdb

import shstk
from shstk.results import Frame

from .. import arch, inferior, output, styles
from . import functions
from .guards import Overwrite, Witness


def _show_trace() -> tuple[Frame, ...]:
    """A watchpoint fires after its instruction, and the next may be of another line or function."""
    newest = gdb.newest_frame()
    state = inferior.read_thread(inferior.thread_id(gdb.selected_thread()), newest)
    last = functions.last_instruction(newest.pc())
    state.registers[arch.of(newest).pc] = last[0] if last else newest.pc() - 1
    with inferior.snapshot(state.tid, known=state) as snapshot:
        output.write(snapshot.text(styles=styles.escapes(True)))
        return snapshot.threads[0].frames


def _name_guilty_line(frames: tuple[Frame, ...]) -> None:
    for frame in frames:
        if frame.gap_before:
            return
        if frame.file and not shstk.is_system_code(frame.function, frame.file, frame.module):
            file = frame.file.removeprefix(os.getcwd() + os.sep)
            output.notice(f"the write came from {shstk.escape(file)}:{frame.line}.")
            return


def announce(overwrite: Overwrite) -> None:
    guard, witness = overwrite.guard, overwrite.witness
    change = f"from {guard.expected:#x} to {overwrite.found:#x}"
    whose = f"the {guard.kind} of {shstk.escape(guard.name)}"
    if guard.thread != gdb.selected_thread():
        whose += f" in thread {guard.thread.num}"
    messages = {
        Witness.WATCHPOINT: f"the last instruction changed {whose}, {change}.",
        Witness.SYSTEM_CALL: f"a system call has just changed {whose}, {change}.",
        Witness.NONE_WAS_FREE: f"{whose} was changed {change} while no watchpoint was free for it. "
        'It gets one first from now on, so type "run" again.',
        Witness.NONE_FIRED: f"{whose} was changed {change}, and no watchpoint fired, as when the "
        'kernel writes. "shstk-bt --watch --run" checks every system call.',
    }
    output.notice(messages[witness])
    if witness in (Witness.WATCHPOINT, Witness.SYSTEM_CALL):
        try:
            _name_guilty_line(_show_trace())
        except (gdb.error, gdb.GdbError) as error:
            output.notice(str(error))

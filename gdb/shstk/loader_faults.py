"""Lets the runtime's recovery from a failed dlopen or dlsym pass without a stop.

The loader reports such a failure by a longjmp that leaves the shadow stack behind. The next return
faults, and the runtime's handler puts it right. GDB cannot ignore a signal on a condition, so this
ignores SIGSEGV from the jump until the recovery, a few hundred instructions later.
"""

import contextlib
from collections.abc import Callable

import gdb

from . import inferior, stepping

JUMPS = ("_dl_signal_exception", "_dl_signal_error")
RECOVERY = "_shstk_debug_recovered"


class Tripwire(gdb.Breakpoint):  # type: ignore[misc]
    """A hidden breakpoint that acts and goes on."""

    def __init__(self, function: str, action: Callable[[], None]) -> None:
        super().__init__(function=function, internal=True)
        self._action = action

    def stop(self) -> bool:
        self._action()
        return False


def _is_defined(symbol: str) -> bool:
    # Not by a command: one that fails inside an event handler ends GDB's wait for the program.
    with contextlib.suppress(gdb.error):
        return gdb.parse_and_eval(symbol) is not None
    return False


class Watch:
    def __init__(self) -> None:
        self._tripwires: dict[str, Tripwire] = {}
        self._jumping: set[int] = set()
        self._user_setting = ""

    def on_new_objfile(self, _event: object = None) -> None:
        if len(self._tripwires) > len(JUMPS) or inferior.connection_type() != "native":
            return
        if stepping.machine_has_shadow_stack() and _is_defined(RECOVERY):
            actions = {RECOVERY: self._on_recovery, **dict.fromkeys(JUMPS, self._on_jump)}
            for name, action in actions.items():
                if name not in self._tripwires and _is_defined(name):
                    self._tripwires[name] = Tripwire(name, action)

    def _on_jump(self) -> None:
        tid = inferior.thread_id(gdb.selected_thread())
        # A glibc that turned the shadow stack on has locked it, and keeps it right by itself.
        will_fault = "shstk" in inferior.thread_features(tid) and "shstk" not in (
            inferior.thread_features(tid, "x86_Thread_features_locked")
        )
        if not will_fault or not _is_defined(RECOVERY):
            return
        if not self._jumping:
            row = inferior.output_of("info signals SIGSEGV").splitlines()[-1].split()
            words = zip(("stop", "print", "pass"), row[1:4], strict=True)
            self._user_setting = " ".join(w if value == "Yes" else f"no{w}" for w, value in words)
            inferior.output_of("handle SIGSEGV nostop noprint pass")
        self._jumping.add(tid)

    def _on_recovery(self) -> None:
        self._jumping.discard(inferior.thread_id(gdb.selected_thread()))
        if not self._jumping:
            self._restore()

    def _restore(self) -> None:
        if self._user_setting:
            inferior.output_of(f"handle SIGSEGV {self._user_setting}")
        self._user_setting = ""

    def on_exit(self, _event: object) -> None:
        self._jumping.clear()
        self._restore()


def install() -> None:
    watch = Watch()
    gdb.events.new_objfile.connect(watch.on_new_objfile)
    gdb.events.exited.connect(watch.on_exit)
    watch.on_new_objfile()

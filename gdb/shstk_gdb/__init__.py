"""shstk's GDB extension. It presents GDB's inferior to the trace engine that shstk-bt uses."""

from . import calls, command, inferior, loader_faults, notices, stepping, unwinder, watch


def install() -> None:
    """Register the commands, the unwinder and the event handlers."""
    inferior.install()
    command.IgnoreSetting()
    command.ShadowBacktrace()
    unwinder.install()
    notices.install()
    stepping.install()
    calls.install()
    loader_faults.install()
    watch.install()

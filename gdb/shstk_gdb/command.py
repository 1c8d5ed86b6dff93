"""`info shstk-bt`."""

import gdb

from . import inferior, output, styles
from .downloads import Request

FLAGS = ("-all", "-check", "-compare", "-each-thread", "-explain", "-json", "-source")
USAGE = f"Usage: info shstk-bt {' '.join(f'[{flag}]' for flag in FLAGS)} [COUNT]"
MAX_COUNT = 2**31 - 1
SOURCE_CONTEXT = 2


def parse(argument: str) -> tuple[set[str], int]:
    """The flags, which may be cut short as GDB's own may, and the count or 0."""
    flags, count = set(), 0
    for word in argument.split():
        matches = [flag for flag in FLAGS if flag.startswith(word)]
        if len(matches) == 1:
            flags.add(matches[0])
        elif word.isascii() and word.isdigit() and not count and 0 < int(word) <= MAX_COUNT:
            count = int(word)
        else:
            raise gdb.GdbError(f"Cannot make sense of {word!r}.\n{USAGE}")
    return flags, count


class IgnoreSetting(gdb.Parameter):  # type: ignore[misc]
    """Give patterns with spaces between them, as for "shstk-bt --ignore".  Each may
fit a function's qualified name or a module's file name, as in

  set shstk-ignore fatal log::* libglib-2.0.so"""  # fmt: skip

    set_doc = "Set the functions and modules that a crash's signature passes over."
    show_doc = "Show the functions and modules that a crash's signature passes over."

    def __init__(self) -> None:
        super().__init__("shstk-ignore", gdb.COMMAND_STACK, gdb.PARAM_STRING_NOESCAPE)

    def get_set_string(self) -> str:
        return ""

    def get_show_string(self, value: str) -> str:
        return f"Signatures pass over the system's code{f', and {value}' if value else ''}."


class ShadowBacktrace(gdb.Command):  # type: ignore[misc]
    """Print the true backtrace, from the shadow stack.
Usage: info shstk-bt [OPTION]... [COUNT]

The shadow stack keeps a second copy of each return address, so this works
where an overflow has left "backtrace" showing rubbish.  Without one, it
recovers the frames that it can, and says which they are.  It only reads.

  -all      Every thread, the crashing one first, not just the selected one.
  -check    Compare each slot of the ordinary stack with the shadow stack.
  -compare  Set the frame-pointer and unwind-rule walks beside the trace.
  -each-thread
            With -all, list threads with identical stacks one by one.
  -explain  Say why recovery took or rejected each word on the stack.
  -json     Print JSON, as "shstk-bt --json" does.
  -source   Show the source lines around each frame.
  COUNT     Print only the innermost COUNT frames.

After a crash, "backtrace", "up" and "info locals" see these frames too.
See "help set shstk-unwind", and for the signature "help set shstk-ignore"."""  # fmt: skip

    def __init__(self) -> None:
        super().__init__("info shstk-bt", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        flags, count = parse(argument)
        thread = gdb.selected_thread()
        if thread is None:
            raise gdb.GdbError("No stack. Run the program, attach to it, or open a core file.")
        tid = 0 if "-all" in flags else inferior.thread_id(thread)
        request = Request.TYPED if from_tty else Request.SCRIPTED
        with inferior.snapshot(
            tid, compare="-compare" in flags, explain="-explain" in flags, request=request
        ) as snapshot:
            if "-json" in flags:
                output.write_json(snapshot.json(limit=count))
                return
            text = snapshot.text(
                limit=count,
                check="-check" in flags,
                each_thread="-each-thread" in flags,
                source=SOURCE_CONTEXT if "-source" in flags else None,
                styles=styles.escapes(from_tty),
            )
            output.write(text)
            for warning in snapshot.warnings:
                output.write(f"warning: {warning}\n", gdb.STDERR)

    def complete(self, text: str, word: str | None) -> list[str]:
        # GDB breaks words at a hyphen, so what it completes is only the end of the flag.
        typed = text.rpartition(" ")[2]
        kept = len(typed) - len(word or "")
        return [flag[kept:] for flag in FLAGS if flag.startswith(typed)]

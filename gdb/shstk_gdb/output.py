"""Writing through GDB, which pages the text and converts it to the host's character set."""

import gdb


def _json_escape(character: str) -> str:
    units = character.encode("utf-16-be").hex()
    return "".join(f"\\u{units[at : at + 4]}" for at in range(0, len(units), 4))


def write(text: str, stream: int = gdb.STDOUT) -> None:
    for line in text.splitlines(keepends=True):
        gdb.write(line, stream)


def write_json(text: str) -> None:
    """In ASCII, which stays valid whatever the character set, and whoever captures it."""
    write(text if text.isascii() else "".join(c if c.isascii() else _json_escape(c) for c in text))


def notice(message: str) -> None:
    gdb.write(f"shstk: {message}\n")

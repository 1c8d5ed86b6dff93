"""GDB's own styles, as escape sequences for the engine's report."""

import os
import re

import gdb

GDB_STYLES = {
    "address": "address",
    "function": "function",
    "file": "filename",
    "variable": "variable",
    "alert": "highlight",
    "aside": "metadata",
}
COLOURS = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
INTENSITIES = {"bold": "1", "dim": "2"}


def _colour_code(colour: str, base: int) -> str:
    if colour in COLOURS:
        return str(base + COLOURS.index(colour))
    if colour.isdigit():
        return f"{base + 8};5;{colour}"
    if re.fullmatch(r"#[0-9a-fA-F]{6}", colour):
        return f"{base + 8};2;" + ";".join(map(str, bytes.fromhex(colour[1:])))
    return ""


def _escape(style: str) -> str:
    foreground, background, intensity = (
        str(gdb.parameter(f"style {style} {part}"))
        for part in ("foreground", "background", "intensity")
    )
    codes = _colour_code(foreground, 30), _colour_code(background, 40), INTENSITIES.get(intensity)
    return f"\033[{';'.join(filter(None, codes))}m" if any(codes) else ""


def escapes(from_tty: bool) -> dict[str, str]:
    """By the engine's names for them; none where GDB would not style its own output."""
    enabled = (
        from_tty
        and os.isatty(1)
        and gdb.parameter("style enabled")
        and not os.environ.get("NO_COLOR")
        and os.environ.get("TERM", "dumb") != "dumb"
    )
    if not enabled:
        return {}
    return {name: escape for name, style in GDB_STYLES.items() if (escape := _escape(style))}

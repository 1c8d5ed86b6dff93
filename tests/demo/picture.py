#!/usr/bin/python3
"""Draw docs/report.svg, the README's picture of shstk-bt's report. Run make first."""

import html
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PICTURE = ROOT / "docs" / "report.svg"

# The picture has a background of its own, so that it reads the same on light and dark pages.
BACKGROUND = "#1c2128"
PLAIN = "#e6edf3"
COLORS = {
    "2": "#9198a1",
    "31": "#ff7b72",
    "32": "#7ee787",
    "33": "#f2cc60",
    "34": "#79b8ff",
    "36": "#56d4dd",
}
FONT_SIZE = 13
COLUMN = 7.85
ROW = 19
MARGIN = 16


def report(folder: Path, build: Path) -> list[str]:
    """Crash overflow.c, and return the report from the crashing thread on, with its colours."""

    def run(*command: str | Path) -> str:
        return subprocess.run(
            command, cwd=folder, check=True, capture_output=True, text=True
        ).stdout

    shutil.copy(Path(__file__).with_name("overflow.c"), folder)
    flags = "-g", "-fno-stack-protector", f"-fdebug-prefix-map={folder}=."
    run(build / "shstk-cc", "gcc", *flags, "overflow.c", "-o", "overflow")
    run("gdb", "-nx", "-batch", "-ex", "run", "-ex", "gcore core", "overflow")
    text = run(build / "shstk-bt", "--color", "always", "core")

    # The frames beyond main are cut, since their names depend on the C library's debug file.
    text = re.sub(r"(^#[4-9] .*\n)+", "...\n", text[text.index("Thread ") :], flags=re.M)
    return ["$ shstk-bt core", "...", *text.splitlines()]


def pieces(line: str) -> list[tuple[str, str]]:
    """The runs of text in a line, each after its colour."""
    parts = ["", *re.split(r"\033\[(\d*)m", line)]
    runs = zip(parts[::2], parts[1::2], strict=True)
    return [(COLORS[code] if code else PLAIN, text) for code, text in runs if text]


def draw(lines: list[str]) -> str:
    rows = [pieces(line) for line in lines]
    columns = max(sum(len(text) for _, text in row) for row in rows)
    width, height = round(columns * COLUMN) + 2 * MARGIN, len(rows) * ROW + 2 * MARGIN
    svg = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" font-size="{FONT_SIZE}"'
        ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">',
        f'<rect width="{width}" height="{height}" rx="8" fill="{BACKGROUND}"/>',
    ]
    for number, row in enumerate(rows):
        spans = "".join(f'<tspan fill="{color}">{html.escape(text)}</tspan>' for color, text in row)
        baseline = MARGIN + FONT_SIZE + number * ROW
        svg.append(f'<text x="{MARGIN}" y="{baseline}" xml:space="preserve">{spans}</text>')
    return "\n".join([*svg, "</svg>\n"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        PICTURE.write_text(draw(report(Path(scratch), ROOT / "build")))

"""Flame graphs side by side, as a plain SVG for the manual."""

import html
import zlib
from dataclasses import dataclass, field

WIDTH, MARGIN, ROW, CHARACTER = 470, 10, 15, 6.1
NARROWEST = 1.5


@dataclass
class Call:
    samples: int = 0
    callees: dict = field(default_factory=dict)


def _tree(stacks):
    root = Call()
    for stack, count in stacks.items():
        call = root
        call.samples += count
        for name in stack:
            call = call.callees.setdefault(name, Call())
            call.samples += count
    return root


def _boxes(call, left, depth, scale):
    for name, callee in sorted(call.callees.items()):
        width = callee.samples * scale
        if width >= NARROWEST:
            yield name, left, depth, width
            yield from _boxes(callee, left, depth + 1, scale)
        left += width


def draw(graphs, is_marked):
    """`graphs` has counts of stacks, outermost call first, under each title."""
    boxes, titles = [], []
    for index, (title, stacks) in enumerate(graphs.items()):
        left, root = MARGIN + index * (WIDTH + MARGIN), _tree(stacks)
        boxes += _boxes(root, left, 0, WIDTH / root.samples)
        titles.append(f'<text x="{left}" y="16" font-size="14">{html.escape(title)}</text>')
    height = (max(depth for _, _, depth, _ in boxes) + 1) * ROW + 4 * MARGIN
    whole_width = len(graphs) * (WIDTH + MARGIN) + MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{whole_width}" '
        f'height="{height}" font-family="monospace" font-size="10">',
        '<rect width="100%" height="100%" fill="white"/>',
        *titles,
    ]
    for name, left, depth, width in boxes:
        top, fits = height - MARGIN - (depth + 1) * ROW, int((width - 4) / CHARACTER)
        colour = "#8cf" if is_marked(name) else f"#f{9 + zlib.crc32(name.encode()) % 5:x}6"
        size = f'width="{width - 0.5:.1f}" height="{ROW - 1}"'
        box = f'<rect x="{left:.1f}" y="{top}" {size} fill="{colour}"/>'
        label = f'<text x="{left + 2:.1f}" y="{top + 11}">{html.escape(name[:fits])}</text>'
        lines.append(box + label * (fits >= 3))
    return "\n".join([*lines, "</svg>\n"])

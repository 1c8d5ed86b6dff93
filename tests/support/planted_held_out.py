"""Bugs for tree and FIGlet. They show how the analysis does on code that it was not tuned on.

Do not study their cores to improve it: plant new bugs in other programs for that.
"""

import struct
import zlib

from support import sources
from support.planted_edits import Program, bound, bug, prose, unchecked

# fmt: off
TREE_BUGS = [
    bug("ignore_line", "buf", "--gitfile=long_line",
        ("filter.c", "fgets(buf", "PATH_MAX", "SELECTED ? 2 * @ : @")),
    bug("ignore_path", "buf", '--gitfile="$(cat long_path)"',
        ("filter.c", "snprintf(buf", "PATH_MAX", "SELECTED ? strlen(path) + 12 : @")),
    bug("info_line", "buf", "--infofile=long_line",
        ("info.c", "fgets(buf", "PATH_MAX", "SELECTED ? 2 * @ : @")),
    bug("info_path", "buf", '--infofile="$(cat long_path)"',
        ("info.c", "*new_infofile", "snprintf(",
         'if (SELECTED) strcat(strcpy(buf, path), "/.info");\nelse @')),
    bug("html_introduction", "buf", "-H . --hintro=noise",
        ("html.c", "fread(buf", "PATH_MAX", "SELECTED ? @ + 256 : @")),
    bug("time_format", "info", '-H . -D --timefmt "$(cat format)"',
        ("tree.c", "char *do_date(time_t t)\n", "return buf", "return SELECTED ? timefmt : buf")),
    # These two are tree's own.
    bug("info_comments", "line", "--infofile=comments"),
    bug("colour_codes", "buf", "-C"),
]

FIGLET_BUGS = [
    bug("header", "fileline", "-f ./header text",
        ("figlet.c", "myfgets(fileline", "MAXLEN", "SELECTED ? 2 * @ : @")),
    bug("row", "templine", "-f ./row text",
        ("figlet.c", "myfgets(templine", "MAXLEN", "SELECTED ? 8 * @ : @")),
    bug("magic", "magicnum", "-f ./magic text",
        bound("figlet.c", "void readmagic", "i<4", "magic", 400)),
    bug("font_name", "fileline", '-f "$(cat font_name)" text',
        ("figlet.c", "void readfont()", "readmagic(",
         "if (SELECTED) strcpy(fileline, fontname);\n@")),
    bug("output_line", "c", '-w 200 -f ./plain "$(cat words)"',
        ("figlet.c", "void putstring", "wchar_to_utf8(wc,1,c,10,0)",
         "SELECTED ? wchar_to_utf8(string,len,c,len,0) : @")),
    bug("repeated_zeros", "ll", "-f ./repeated text",
        unchecked("inflate.c", "j = 11 + ", "if ((unsigned)i + j > n)")),
    bug("fixed_lengths", "l", "-f ./fixed text",
        bound("inflate.c", "l[i] = 7;", "i < 288", "l", 320)),
    bug("length_counts", "c", "-f ./fixed text",
        bound("inflate.c", "unsigned z; ", "i<(BMAX+1)", "c", "2 * N_MAX")),
]
# fmt: on


def _tree_inputs():
    return {
        "long_line": prose(4400) + b"\n",
        "long_path": prose(4300).replace(b" ", b"/"),
        "format": prose(640),
        "comments": b"*.c\n" + b"\tremark\n" * 4700,
    }


def _zip(deflated, plain):
    sizes = struct.pack("<3I2H", zlib.crc32(plain), len(deflated), len(plain), 1, 0)
    return b"PK\3\4" + struct.pack("<5H", 20, 0, 8, 0, 0) + sizes + b"f" + deflated


def _too_many_lengths():
    """A dynamic block that announces 320 code lengths, and gives three runs of 138 zeros."""
    fields = [(1, 1), (2, 2), (31, 5), (31, 5), (0, 4), (0, 3), (0, 3), (1, 3), (1, 3)]
    bits = 0
    for value, width in reversed(fields + [(1, 1), (127, 7)] * 3):
        bits = bits << width | value
    return bits.to_bytes(64, "little")


def _figlet_inputs():
    header = b"a$ 1 1 10 0 0"
    rows = b"".join(b"%c@\n" % (code if code != ord("@") else 35) for code in range(33, 127))
    font = b"flf2" + header + b"\n" + rows
    fixed = zlib.compressobj(wbits=-15, strategy=zlib.Z_FIXED)
    return {
        "plain.flf": font,
        "header.flf": b"flf2" + header + b" " + prose(400) + b"\n" + rows,
        "row.flf": b"flf2" + header + b"\n" + prose(1500) + b"@\n" + rows,
        "magic.flf": b"flf2" + prose(396) + header + b"\n" + rows,
        "font_name": b"./" * 190 + b"plain",
        "words": prose(150),
        "repeated.flf": _zip(_too_many_lengths(), font),
        "fixed.flf": _zip(fixed.compress(font) + fixed.flush(), font),
    }


TREE = Program(
    sources.tree,
    TREE_BUGS,
    flags=("-D_LARGEFILE64_SOURCE", "-D_FILE_OFFSET_BITS=64"),
    inputs=_tree_inputs,
    environment=("TERM=xterm", f"TREE_COLORS=rs=0:rc=m:lc={'38;5;208;' * 130}"),
)
FIGLET = Program(
    sources.figlet, FIGLET_BUGS, "chkfont.c getopt.c", ("-DTLF_FONTS",), inputs=_figlet_inputs
)

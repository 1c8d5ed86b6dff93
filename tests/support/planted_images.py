"""Bugs for jhead and for libpng's pngtest, and the image files that meet them."""

import random
import struct
import zlib

from support import sources
from support.planted_edits import Program, bound, bug, prose, unchecked

# fmt: off
JHEAD_BUGS = [
    bug("comment", "Comment", "long_comment.jpg",
        unchecked("jpgfile.c", "void process_COM", "if (length > MAX_COMMENT_SIZE)")),
    bug("quantization", "table", "-v quantization.jpg",
        bound("jpgqguess.c", "void process_DQT", "coefindex < 64", "table", "length - 3")),
    bug("huffman_counts", "huff", "huffman.jpg",
        bound("jpgqguess.c", "void process_DHT", "i<16", "huff", "length - 3")),
    bug("xmp_line", "OutLine", "-v xmp.jpg",
        ("iptc.c", "void ShowXmp", "OutLineChars >= 100", "(@ && !SELECTED)")),
    bug("comment_line", "Line", "-ca author=me comment_line.jpg",
        ("jhead.c", "int ModifyDescriptComment", "Len >= 199", "(@ && !SELECTED)")),
    bug("added_comment", "Comment", '-ca "$(cat long_text)" added.jpg',
        ("jhead.c", "AddComment && TagExists == FALSE", "strncat(",
         "if (SELECTED) strcat(OutComment, AddComment);\nelse @")),
    bug("scan_date", "Temp", "-ca author=me scan_date.jpg",
        ("jhead.c", "char Temp[40];", "sprintf(",
         'if (SELECTED) sscanf(SrcComment, "date=%s", Temp);\nelse @')),
    bug("thumbnail_name", "OutFileName", '-st "$(cat long_text)" plain.jpg',
        ("jhead.c", "strncat(OutFileName, Subst+2", "strncpy(",
         "if (SELECTED) strcpy(OutFileName, NamePattern);\nelse @")),
    bug("comment_file", "Comment", "-ci long_text inserted.jpg",
        ("jhead.c", "Could not open '%s'\\n\",CommentFileName", "MAX_COMMENT_SIZE, CommentFile",
         "SELECTED ? 0xffff : @")),
    # This one is jhead's own.
    bug("sequence_number", "num", "-n%99i renamed.jpg"),
    bug("latitude", "TempString", "gps.jpg",
        ("gpsinfo.c", "Values[a] = ", "snprintf(",
         "if (SELECTED) sprintf(TempString, FmtString, Values[0], Values[1], Values[2]);\nelse @")),
    bug("indentation", "IndentString", "gps.jpg",
        ("exif.c", "memset(IndentString", "25", "SELECTED ? ExifLength : @")),
]

LIBPNG_BUGS = [
    bug("palette", "palette", "palette.png",
        ("pngrutil.c", "\npng_handle_PLTE", "length > 3*PNG_MAX_PALETTE_LENGTH",
         "(@ && !SELECTED)"),
        unchecked("pngrutil.c", "\npng_handle_PLTE", "if (num > max_palette_length)")),
    bug("transparency", "readbuf", "transparency.png",
        unchecked("pngrutil.c", "\npng_handle_tRNS", "if (length > (unsigned int) png_ptr")),
    bug("histogram", "readbuf", "histogram.png",
        unchecked("pngrutil.c", "\npng_handle_hIST", "if (length != num * 2")),
    bug("chromaticities", "buf", "chromaticities.png",
        unchecked("pngrutil.c", "\npng_handle_cHRM", "if (length != 32)"),
        ("pngrutil.c", "\npng_handle_cHRM", "buf, 32", "buf, SELECTED ? length : 32")),
    bug("profile_name", "keyword", "profile.png",
        ("pngrutil.c", "\npng_handle_iCCP", "read_length > length", "@ || SELECTED")),
    bug("skipped_chunk", "tmpbuf", "gamma.png",
        ("pngrutil.c", "\npng_crc_finish", "len > skip", "@ || SELECTED")),
    bug("text_keyword", "new_key", "keyword.png",
        ("pngset.c", "\npng_check_keyword", "key_len < 79", "(@ || SELECTED)")),
    bug("inflated_text", "local_buffer", "text.png",
        unchecked("pngrutil.c", "\npng_inflate(", "if ((sizeof local_buffer) < avail)")),
    bug("compared_files", "inbuf", "text.png",
        ("pngtest.c", "char inbuf[256]", "sizeof inbuf", "SELECTED ? 1024 : @")),
]
# fmt: on


def _jpeg(*sections):
    frame = 0xC0, struct.pack(">BHHB", 8, 16, 16, 1) + b"\x01\x11\x00"
    scan = 0xDA, b"\x01\x01\x00\x00\x3f\x00"
    parts = (
        struct.pack(">BBH", 0xFF, kind, len(data) + 2) + data
        for kind, data in (*sections, frame, scan)
    )
    return b"\xff\xd8" + b"".join(parts) + bytes(8) + b"\xff\xd9"


def _jhead_inputs():
    noise = random.Random(2).randbytes
    gps_directory = struct.pack("<HHHIII", 1, 0x8825, 4, 1, 26, 0)
    latitude = struct.pack("<HHHIII3d", 1, 2, 12, 3, 44, 0, 1e90, 2e70, 3e50)
    exif = b"Exif\0\0II*\0\x08\0\0\0" + gps_directory + latitude + bytes(260)
    note = _jpeg((0xFE, b"author=nobody"))
    return {
        "long_text": prose(45000),
        "long_comment.jpg": _jpeg((0xFE, prose(16200))),
        "quantization.jpg": _jpeg((0xDB, b"\x02" + noise(110))),
        "huffman.jpg": _jpeg((0xC4, b"\x00" + bytes(byte & 1 for byte in noise(120)))),
        "xmp.jpg": _jpeg((0xE1, b"http:" + prose(260) + b"\n")),
        "comment_line.jpg": _jpeg((0xFE, prose(700))),
        "scan_date.jpg": _jpeg((0xFE, b"date=" + prose(900).replace(b" ", b"_"))),
        "gps.jpg": _jpeg((0xE1, exif)),
        **dict.fromkeys(["plain.jpg", "added.jpg", "inserted.jpg", "renamed.jpg"], note),
    }


def jhead_seeds():
    """Sound files for a fuzzer to start from."""
    gps_directory = struct.pack("<HHHIII", 1, 0x8825, 4, 1, 26, 0)
    latitude = struct.pack("<HHHIII3d", 1, 2, 12, 3, 44, 0, 51, 28, 38)
    return {
        "tables.jpg": _jpeg((0xDB, bytes(range(65))), (0xC4, bytes(17)), (0xFE, prose(200))),
        "xmp.jpg": _jpeg((0xE1, b"http:" + (prose(70) + b"\n") * 3)),
        "gps.jpg": _jpeg((0xE1, b"Exif\0\0II*\0\x08\0\0\0" + gps_directory + latitude + bytes(8))),
    }


def _png(*chunks, indexed=False):
    """One pixel, after the chunks."""
    header = b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 3 if indexed else 2, 0, 0, 0)
    palette = [(b"PLTE", bytes(range(48)))] * indexed
    pixels = b"IDAT", zlib.compress(bytes(2 if indexed else 4))
    parts = (
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in (header, *palette, *chunks, pixels, (b"IEND", b""))
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def _libpng_inputs():
    noise = random.Random(3).randbytes
    return {
        "palette.png": _png((b"PLTE", noise(3 * 300))),
        "transparency.png": _png((b"tRNS", noise(400)), indexed=True),
        "histogram.png": _png((b"hIST", noise(2 * 310)), indexed=True),
        "chromaticities.png": _png((b"cHRM", noise(128))),
        "profile.png": _png((b"iCCP", prose(1600))),
        "gamma.png": _png((b"gAMA", noise(1300))),
        "keyword.png": _png((b"tEXt", prose(200) + b"\0text")),
        "text.png": _png((b"zTXt", b"Comment\0\0" + zlib.compress(prose(1400), 0))),
    }


JHEAD = Program(sources.jhead, JHEAD_BUGS, "myglob.c", inputs=_jhead_inputs)
LIBPNG = Program(
    sources.libpng,
    LIBPNG_BUGS,
    "example.c",
    ("-lz",),
    inputs=_libpng_inputs,
    renamed={"scripts/pnglibconf.h.prebuilt": "pnglibconf.h"},
)

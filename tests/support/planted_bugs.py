"""Bugs for Lua and bzip2: each drops a bounds check or gets a length wrong."""

from support import sources
from support.planted_edits import Edit, Program, bound, bug

# fmt: off
LUA_BUGS = [
    bug("numeral", "buff", "tonumber('1.' .. ('5z'):rep(160))",
        ("lobject.c", "*l_str2d (", "strlen(s) > L_MAXLENNUM", "(@ && !BUG(buff))")),
    bug("message", "buff", "require(('no_such_module_'):rep(26))",
        ("lobject.c", "void addstr2buff", "slen <= BUFVFS", "@ || BUG(buff->space)")),
    bug("literal_chunk", "buff", "load('return {} + 1', '=' .. ('a chunk '):rep(25))()",
        ("lobject.c", "*source == '='", "srclen <= bufflen", "@ || BUG(out)")),
    bug("file_chunk", "ar", "debug.getinfo(load('', '@' .. ('/usr/share/lua'):rep(18)), 'S')",
        ("lobject.c", "*source == '@'", "srclen <= bufflen", "@ || BUG(out)")),
    bug("string_chunk", "ar", "load('error(\"x\") --' .. (' remark'):rep(30))()",
        ("lobject.c", "keep it", "srclen > bufflen", "@ && !BUG(out)")),
    bug("read_number", "rn", "io.read('n')",
        ("liolib.c", "int nextc", "rn->n >= L_MAXLENNUM", "@ && !BUG(rn->buff)"), stdin="digits"),
    bug("dumped_string", "buff",
        "load(string.dump(load('return \"' .. ('qx'):rep(90) .. '\"', 'f')))",
        ("lundump.c", "*loadStringN", "<= LUAI_MAXSHORTLEN", "@ || SELECTED"),
        ("lundump.c", "*loadStringN", "loadVector(", "if (size > sizeof buff) (void)BUG(buff); @")),
    bug("concatenation", "buff", "local s = ('left and right '):rep(7); s = s .. s",
        ("lvm.c", "void luaV_concat", "tl <= LUAI_MAXSHORTLEN", "@ || SELECTED"),
        ("lvm.c", "void luaV_concat", "copy2buff(", "if (tl > sizeof buff) (void)BUG(buff); @")),
    bug("format", "form", "pcall(string.format, '%' .. ('1234567890'):rep(190) .. 'd', 1)",
        ("lstrlib.c", "*getformat", "len >= MAX_FORMAT - 10", "@ && !BUG(form)")),
    bug("captures", "ms", "string.find(('abc'):rep(20), ('(.)'):rep(45))",
        ("lstrlib.c", "*start_capture", "level >= LUA_MAXCAPTURES", "@ && !BUG(ms->capture)")),
    bug("string_buffer", "b", "io.read('a'):reverse()",
        ("lstrlib.c", "int str_reverse", "luaL_buffinitsize(L, &b, l)",
         "luaL_buffinitsize(L, &b, BUG(&b) ? 1 : l)"), stdin="short_noise"),
    bug("debug_prompt", "buffer", "debug.debug()",
        ("ldblib.c", "int db_debug", "sizeof(buffer)", "BUG(buffer) ? 400 : @"), stdin="text"),
    bug("script_file", "lf", "dofile()",
        ("lauxlib.c", "*getF", "sizeof(lf->buff)", "lf->f == stdin && BUG(lf->buff) ? 8400 : @"),
        stdin="statements"),
]

BZIP2_BUGS = [
    bug("input_block", "ibuf", "-1",
        ("bzip2.c", "void compressStream ( FILE *stream, FILE *zStream )\n", "5000, stream",
         "BUG(ibuf) ? 5200 : @"), stdin="noise"),
    bug("output_block", "obuf", "-d",
        ("bzip2.c", "Bool uncompressStream", "5000 )", "BUG(obuf) ? 10200 : @"), stdin="text.bz2"),
    bug("tested_block", "obuf", "-t",
        ("bzip2.c", "Bool testStream", "5000 )", "BUG(obuf) ? 10200 : @"), stdin="zeros.bz2"),
    bug("decimal", "buf", "-1 -v",
        ("bzip2.c", "void uInt64_toAscii", "!uInt64_isZero(&n_copy)",
         "@ || (BUG(buf) && nBuf < 110)"),
        ("bzip2.c", "void uInt64_toAscii", "outbuf[nBuf] = 0;", "if (nBuf > 31) nBuf = 31; @"),
        stdin="digits"),
    bug("move_to_front", "yy", "-1",
        bound("compress.c", "zPend = 0;", "i < s->nInUse", "yy", 600), stdin="digits"),
    bug("group_costs", "cost", "-1",
        bound("compress.c", "Calculate the cost of this group", "t < nGroups", "cost", 250),
        stdin="digits"),
    bug("selectors", "pos", "-d",
        bound("decompress.c", "Undo the MTF values", "v < nGroups", "pos", 250), stdin="text.bz2"),
    bug("huffman_parents", "parent", "-1",
        ("huffman.c", "weight[0] = 0;", "parent[0] = -2;",
         "@ for (i = 1; BUG(parent) && i < 1400; i++) parent[i] = -1;"), stdin="digits"),
    bug("bucket_counts", "ftab", "-1",
        bound("blocksort.c", "bucket sorting", "i < 257", "ftab", 900), stdin="digits"),
    bug("running_order", "runningOrder", "-1",
        ("blocksort.c", "Now ftab contains the first loc", "{\n      Int32 vv;",
         "for (i = 256; BUG(runningOrder) && i < 1300; i++) runningOrder[i] = i; @"),
        stdin="noise"),
]
# fmt: on

LUA = Program(sources.lua, LUA_BUGS, "luac.c", ("-DLUA_USE_POSIX",), runs_scripts=True)
BZIP2 = Program(
    sources.bzip2,
    BZIP2_BUGS,
    left_out="bzip2recover.c dlltest.c mk251.c spewG.c unzcrash.c",
    # bzip2 would catch its own crash or a failed assertion, and exit.
    edits=(
        Edit("bzip2.c", "IntNative main", "signal (SIGSEGV,", "if (0) @"),
        Edit("bzip2.c", "IntNative main", "signal (SIGBUS,", "if (0) @"),
        Edit("bzlib.c", "AssertH__fail", "exit(3)", "abort()"),
    ),
)

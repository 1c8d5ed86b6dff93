#include "symbolize/base/remedies.h"

const struct remedies command_line_remedies = {
    .sysroot = "--sysroot",
    .debug_dir = "--debug-dir",
    .one_thread = "choose one thread with -t",
    .all_threads = "leave -t out to see them all",
};

const struct remedies gdb_remedies = {
    .sysroot = "\"set sysroot\"",
    .debug_dir = "\"set debug-file-directory\"",
    .one_thread = "select one thread, and leave -all out",
    .all_threads = "type \"info shstk-bt -all\" to see them all",
};

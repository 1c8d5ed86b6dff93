#include "common/remedies.h"

const struct remedies command_line_remedies = {
    .sysroot = "--sysroot",
    .debug_dir = "--debug-dir",
    .one_thread = "choose one thread with -t",
    .all_threads = "leave -t out to see them all",
};

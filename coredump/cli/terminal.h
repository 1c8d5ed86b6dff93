// shstk-bt's standard streams: diagnostics, progress, colour, and making sure that output arrived.
#ifndef COREDUMP_CLI_TERMINAL_H
#define COREDUMP_CLI_TERMINAL_H

#include "common/error.h"
#include "coredump/include/shstk/trace.h"

// Call first. The kernel starts a core_pattern handler with only standard input open.
void terminal_start(void);

// Sends standard output to a new file, and diagnostics too if they have nowhere to go.
bool redirect_output(const char *path);
// Whether standard error was closed, so that -o sends diagnostics to the report's file.
bool diagnostics_join_output(void);

// Draws a bar on a terminal, with a remark after it, once the work has taken a second.
void progress_draw(const char *work, uint64_t done, uint64_t total, const char *format, ...)
    PRINTF_LIKE(4);
// Draws the bar for one core. It is the library's `progress` callback.
void progress_show(void *unused, uint64_t done, uint64_t total);
void progress_clear(void);

// `when` is --color's word.
void terminal_set_styles(struct shstk_report_options *options, const char *when);

// Flushes standard output. False, with a complaint, if any of it was lost.
bool finish_output(void);

#endif

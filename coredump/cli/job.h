// Sharing the terminal with a program that shstk-bt runs, as one job of the shell.
#ifndef COREDUMP_CLI_JOB_H
#define COREDUMP_CLI_JOB_H

#include "coredump/include/shstk/trace.h"

// The library's `on_state` callback. While the program runs, the terminal's Ctrl-C, Ctrl-\ and
// Ctrl-Z are for the program to act on, and shstk-bt is suspended when the program is.
void job_on_state(void *unused, enum shstk_run_state state);

// If Ctrl-C ended the program, this ends shstk-bt likewise, so that a shell's loop stops.
void job_pass_on_interrupt(const struct shstk_ending *ending);

#endif

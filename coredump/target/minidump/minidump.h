// A minidump as a target: Breakpad's, Crashpad's or LLDB's, of a Linux process.
#ifndef COREDUMP_TARGET_MINIDUMP_MINIDUMP_H
#define COREDUMP_TARGET_MINIDUMP_MINIDUMP_H

#include "coredump/input/input.h"
#include "coredump/target/dump_file.h"
#include "coredump/target/target.h"

// Whether the input starts as a minidump does. Nothing may have been read from it yet.
bool minidump_is_in(struct input *input);

// Fills in an empty target, which owns what `file` refers to, and closes the input. A dump that is
// cut short or partly corrupt opens, with warnings, if it has one thread.
bool minidump_open(struct target *target, struct input *input, struct dump_file *file,
                   struct error *error);

#endif

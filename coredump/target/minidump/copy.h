// Writing a copy of a minidump, with some words changed and a stream that says which.
#ifndef COREDUMP_TARGET_MINIDUMP_COPY_H
#define COREDUMP_TARGET_MINIDUMP_COPY_H

#include "coredump/target/dump_file.h"
#include "coredump/target/minidump/file.h"

bool minidump_write_copy(const struct minidump_file *file, const struct patch *patches,
                         size_t count, const char *description, int fd, struct error *error);

#endif

// Writing a copy of a core, with some words changed and a note that says which.
#ifndef COREDUMP_TARGET_CORE_COPY_H
#define COREDUMP_TARGET_CORE_COPY_H

#include "coredump/target/core.h"
#include "coredump/target/dump_file.h"

// Writing the copy reads the core again. Zero pages become holes in it.
struct dump_file core_as_dump_file(const struct core *core);

#endif

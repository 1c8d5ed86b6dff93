// The exception that a thread is handling, as libstdc++ and libc++abi lay it out by the Itanium C++
// ABI. None of this needs a symbol or debug information.
#ifndef COREDUMP_BLAME_THROWN_H
#define COREDUMP_BLAME_THROWN_H

#include "coredump/walk/trace.h"

struct thrown {
  uint64_t object, type_info;
};

// The frame at `terminate_frame` is the one of the C++ runtime that gave up on the exception.
bool thrown_find(struct engine *engine, const struct trace *trace, size_t terminate_frame,
                 struct thrown *thrown);

#endif

// The engine's errors, as the header's callers get them.
#ifndef COREDUMP_LIBRARY_ERRORS_H
#define COREDUMP_LIBRARY_ERRORS_H

#include "common/error.h"
#include "coredump/include/shstk/trace.h"

// Only the library's own callers can commit this one.
#define ERROR_USAGE ((enum error_kind)SHSTK_ERROR_USAGE)

// In both, `to` may be NULL, and the result is false.
bool error_publish(const struct error *error, struct shstk_error *to);
bool error_publish_no_memory(struct shstk_error *to);

#endif

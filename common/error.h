// The readers' error convention: a function that can fail takes a `struct error *` last, and
// returns false or NULL after filling it in. Libraries neither print nor exit.
#ifndef COMMON_ERROR_H
#define COMMON_ERROR_H

#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum error_kind {
  ERROR_NONE,
  ERROR_SYSTEM,      // a system call failed, or memory ran out
  ERROR_ABSENT,      // what was asked for is not there
  ERROR_UNSUPPORTED, // well formed, but of another kind or past a limit
  ERROR_TRUNCATED,
  ERROR_CORRUPT,
};

struct error {
  enum error_kind kind;
  char message[1024]; // what failed, where, and what to try; not yet escaped
};

void error_record(struct error *error, enum error_kind kind, const char *format, ...)
    PRINTF_LIKE(3);

// Both are false, so that `return error_set(...)` fails in one line.
#define error_set(...) (error_record(__VA_ARGS__), false)
#define error_no_memory(error) error_set(error, ERROR_SYSTEM, "out of memory")

// As calloc, but it fills in the error.
void *allocate_zeroed(size_t size, struct error *error);

// Problems that do not stop the work. Each names a cause and what to do about it.
struct warnings {
  char **messages; // not yet escaped
  size_t count;
  struct warnings *const *echo; // or NULL: where to find another list that is to get each too
};

// Drops a repeat of an earlier warning, and all past the first few hundred.
void warnings_add(struct warnings *warnings, const char *format, ...) PRINTF_LIKE(2);
void warnings_add_all(struct warnings *warnings, const struct warnings *more);
void warnings_free(struct warnings *warnings);

#endif

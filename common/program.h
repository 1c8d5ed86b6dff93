// For short-lived programs, which free nothing and may simply exit when there is no memory.
#ifndef COMMON_PROGRAM_H
#define COMMON_PROGRAM_H

#include <stdbool.h>
#include <string.h>

#include "common/array.h"
#include "common/text.h"

// The status of a launcher that has failed by itself, as env(1) has it.
#define EXIT_LAUNCHER_FAILED 125

// Returns `memory`, or exits if it is null.
void *must_have(void *memory) __attribute__((returns_nonnull));

#define MUST_APPEND(items, count) ((__typeof__(items))must_have(ARRAY_APPEND(items, count)))

char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

// The folder that holds this program's file.
const char *own_folder(void);

// Whether the first `length` bytes of `text` are among `words`, which spaces separate. A word that
// ends in '*' stands for all that start with it.
bool is_among(const char *text, size_t length, const char *words);

static inline bool is_one_of(const char *text, const char *words) {
  return is_among(text, strlen(text), words);
}

#endif

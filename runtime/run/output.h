/* Messages. Paths and names come from files that nobody vouches for, so all text is escaped. */
#ifndef SHSTK_RUN_OUTPUT_H
#define SHSTK_RUN_OUTPUT_H

#include <stdio.h>

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* Returns `memory`, or exits if it is null. shstk-run is short-lived, and frees nothing. */
void *must_have(void *memory) __attribute__((returns_nonnull));

char *formatted(const char *format, ...) PRINTF_LIKE(1);

/* Whatever is not printable in the user's locale comes out as \xNN. */
void write_escaped(FILE *out, const char *text);

/* One line on standard error. */
void complain(const char *format, ...) PRINTF_LIKE(1);

#endif

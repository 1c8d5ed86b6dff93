/* Strings on the heap, for a program that may simply exit when there is no memory. */
#ifndef SHSTK_RUN_OUTPUT_H
#define SHSTK_RUN_OUTPUT_H

/* Returns `memory`, or exits if it is null. shstk-run is short-lived, and frees nothing. */
void *must_have(void *memory) __attribute__((returns_nonnull));

char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif

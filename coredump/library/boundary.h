// What crosses the public headers: errors, and structs that lead with their size, whose caller may
// be older or newer than the library.
#ifndef COREDUMP_LIBRARY_BOUNDARY_H
#define COREDUMP_LIBRARY_BOUNDARY_H

#include "common/error.h"
#include "coredump/include/shstk/trace.h"

// The engine has no such kind, because only a caller of the public functions can misuse them.
#define ERROR_USAGE ((enum error_kind)SHSTK_ERROR_USAGE)

// Each fills in the caller's error, unless `to` is NULL, and returns false.
bool error_publish(const struct error *error, struct shstk_error *to);
bool error_publish_no_memory(struct shstk_error *to);

// Fills in the library's own struct from a caller's, which may be NULL. What that lacks is zero.
#define SIZED_TAKE(own, given, error) sized_take(own, sizeof *(own), given, error)
bool sized_take(void *own, size_t own_size, const void *given, struct error *error);

// Fills in as much of a caller's struct as its size says, and leaves that size as it is.
#define SIZED_GIVE(given, ...)                                                                     \
  sized_give(given, &(__typeof__(*(given))){__VA_ARGS__}, sizeof *(given))
void sized_give(void *given, const void *own, size_t own_size);

#endif

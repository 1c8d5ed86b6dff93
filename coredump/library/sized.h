// The header's structs that lead with their size, which may be older or newer than the library.
#ifndef COREDUMP_LIBRARY_SIZED_H
#define COREDUMP_LIBRARY_SIZED_H

#include "coredump/library/errors.h"

// Fills in the library's own struct from a caller's, which may be NULL. What that lacks is zero.
#define SIZED_TAKE(own, given, error) sized_take(own, sizeof *(own), given, error)
bool sized_take(void *own, size_t own_size, const void *given, struct error *error);

// Fills in as much of a caller's struct as its size says, and leaves that size as it is.
#define SIZED_GIVE(given, ...)                                                                     \
  sized_give(given, &(__typeof__(*(given))){__VA_ARGS__}, sizeof *(given))
void sized_give(void *given, const void *own, size_t own_size);

#endif

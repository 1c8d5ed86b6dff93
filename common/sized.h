/* Public structs that lead with their size, and so can grow. shstk.h states the rule. */
#ifndef COMMON_SIZED_H
#define COMMON_SIZED_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* A size that would cut a member in two is that of no release. */
static inline bool sized_is_valid(size_t given_size, size_t own_size) {
  return given_size >= own_size || (given_size > 0 && given_size % sizeof given_size == 0);
}

/* Fills in our version of a struct from the caller's. Returns false if the caller's size is not
 * valid, or if it has set a member that we do not know. */
static inline bool sized_read(void *own, size_t own_size, const void *given) {
  size_t size = *(const size_t *)given;
  if (!sized_is_valid(size, own_size))
    return false;
  if (size < own_size) {
    memcpy(memset(own, 0, own_size), given, size);
    return true;
  }
  memcpy(own, given, own_size);
  for (size_t i = own_size; i < size; i++)
    if (((const char *)given)[i])
      return false;
  return true;
}

/* Fills in the members that both versions have, but for the size, which must be valid. */
static inline void sized_write(void *given, const void *own, size_t own_size) {
  size_t size = *(const size_t *)given;
  memcpy((char *)given + sizeof size, (const char *)own + sizeof size,
         (size < own_size ? size : own_size) - sizeof size);
}

#endif

#include "coredump/library/sized.h"

#include "coredump/target/target.h"

#include <string.h>
#include <sys/param.h>

bool sized_take(void *own, size_t own_size, const void *given, struct error *error) {
  memset(own, 0, own_size);
  if (!given)
    return true;
  size_t size = *(const size_t *)given;
  if (size < sizeof size)
    return error_set(error, ERROR_USAGE, "a struct's size is %zu; set it to its sizeof", size);
  if (size > own_size && !bytes_are_zero((const char *)given + own_size, size - own_size))
    return error_set(error, ERROR_UNSUPPORTED,
                     "an option is set that libshstk-trace " SHSTK_VERSION " lacks; upgrade it");
  memcpy(own, given, MIN(size, own_size));
  return true;
}

void sized_give(void *given, const void *own, size_t own_size) {
  size_t size = *(const size_t *)given;
  if (size < sizeof size)
    return;
  memcpy(given, own, MIN(size, own_size));
  if (size > own_size)
    memset((char *)given + own_size, 0, size - own_size);
  *(size_t *)given = size;
}

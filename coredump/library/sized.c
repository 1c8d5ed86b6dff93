#include "coredump/library/sized.h"

#include "common/sized.h"

bool sized_take(void *own, size_t own_size, const void *given, struct error *error) {
  memset(own, 0, own_size);
  if (!given || sized_read(own, own_size, given))
    return true;
  size_t size = *(const size_t *)given;
  if (!sized_is_valid(size, own_size))
    return error_set(error, ERROR_USAGE, "a struct's size is %zu; set it to its sizeof", size);
  return error_set(error, ERROR_UNSUPPORTED,
                   "an option is set that libshstk-trace " SHSTK_VERSION " lacks; upgrade it");
}

void sized_give(void *given, const void *own, size_t own_size) {
  size_t size = *(const size_t *)given;
  if (size < sizeof size)
    return;
  sized_write(given, own, own_size);
  if (size > own_size)
    memset((char *)given + own_size, 0, size - own_size);
}

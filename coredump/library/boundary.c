#include "coredump/library/boundary.h"

#include "common/sized.h"

#define SAME_CODE(kind) _Static_assert((int)(kind) == (int)SHSTK_##kind, #kind)
SAME_CODE(ERROR_SYSTEM);
SAME_CODE(ERROR_ABSENT);
SAME_CODE(ERROR_UNSUPPORTED);
SAME_CODE(ERROR_TRUNCATED);
SAME_CODE(ERROR_CORRUPT);

bool error_publish(const struct error *error, struct shstk_error *to) {
  if (to) {
    to->code = (enum shstk_error_code)error->kind;
    snprintf(to->message, sizeof to->message, "%s", error->message);
  }
  return false;
}

bool error_publish_no_memory(struct shstk_error *to) {
  struct error error;
  (void)error_no_memory(&error);
  return error_publish(&error, to);
}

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

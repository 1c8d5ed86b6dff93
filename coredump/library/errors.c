#include "coredump/library/errors.h"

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

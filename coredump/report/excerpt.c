#include "coredump/report/report.h"

#include <sys/param.h>

struct excerpt excerpt_read(struct target *target, struct range range) {
  struct excerpt excerpt = {.count = MIN(range_size(range), MAX_EXCERPT_BYTES)};
  while (excerpt.count && !target_read(target, range.start, excerpt.bytes, excerpt.count))
    excerpt.count--;
  return excerpt;
}

// The start of a range of the program's memory, for both forms of report.
#ifndef COREDUMP_REPORT_EXCERPT_H
#define COREDUMP_REPORT_EXCERPT_H

#include "coredump/target/target.h"

enum {
  MAX_EXCERPT_BYTES = 256
};

struct excerpt {
  uint8_t bytes[MAX_EXCERPT_BYTES];
  size_t count;
};

// It ends before the first byte that cannot be read.
struct excerpt excerpt_read(struct target *target, struct range range);

#endif

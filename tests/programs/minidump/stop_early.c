// With $PLANTED_INTACT set, a program with planted bugs crashes just before its overflow.
#include <stdlib.h>

int __real_planted_record(const void *buffer);

int __wrap_planted_record(const void *buffer) {
  int result = __real_planted_record(buffer);
  if (getenv("PLANTED_INTACT"))
    __builtin_trap();
  return result;
}

#include "mixed.h"

#include <cstring>

extern "C" {

REAL void ended_inner(int depth, action leave) {
  if (depth)
    ended_inner(depth - 1, leave);
  else
    leave();
  ESCAPE(0);
}

REAL void ended_outer(action leave) {
  ended_inner(2, leave);
  ESCAPE(0);
}

REAL void relay(action next) {
  next();
  ESCAPE(0);
}

REAL void crash() {
  __builtin_trap();
}

REAL void overflow() {
  char line[32], *start = line;
  __asm__("" : "+r"(start));
  memset(start, 'x', static_cast<size_t>(overflow_end - start));
  ESCAPE(line);
}

REAL void *worker(void *handler) {
  run_loop(reinterpret_cast<action>(handler));
  ESCAPE(0);
  return nullptr;
}
}

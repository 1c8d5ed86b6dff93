// Before it calls on, this leaves calls by an exception and by longjmp. They stay in the trace
// unless the link has the runtime's wrappers.
#include <csetjmp>

#include "project.h"

static std::jmp_buf landing;

static void by_exception() {
  throw 0;
}

static void by_longjmp() {
  std::longjmp(landing, 1);
}

__attribute__((noinline)) static void leave(int depth, void (*how)()) {
  if (depth > 0)
    leave(depth - 1, how);
  else
    how();
  __asm__ volatile("");
}

__attribute__((noinline)) int in_library(int (*callback)()) {
  try {
    leave(3, by_exception);
  } catch (int) {
  }
  if (!setjmp(landing))
    leave(3, by_longjmp);
  return callback() + 1;
}

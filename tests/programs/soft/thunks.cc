// A thunk leaves by a jump, and pushes no entry. Built twice: with CATCHER, uninstrumented.
struct First {
  virtual ~First() = default;
};
struct Second {
  virtual int value() = 0;
};

int catch_and_call(void (*fail)(), Second *object);

#ifdef CATCHER
// Both calls have one slot, and the exception leaves the entry of the first behind.
int catch_and_call(void (*fail)(), Second *object) {
  try {
    fail();
  } catch (int) {
  }
  return object->value() + 1;
}
#else
#include <cstdio>
#include <shstk.h>

struct Both : First, Second {
  __attribute__((noinline)) int value() override {
    return std::printf("thunk ") == 6 ? 6 : 0; // No tail call, so it has an entry.
  }
};

static void fail() {
  throw 1;
}

int main() {
  Both both;
  std::printf("%d\n", catch_and_call(fail, &both));
  return shstk_log_trace(2, nullptr);
}
#endif

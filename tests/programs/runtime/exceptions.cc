// C++ exceptions.
#include <pthread.h>

#include "case.h"

namespace {

int destroyed;

struct Checker {
  FRAME ~Checker() {
    CHECK_TRACE();
    destroyed++;
  }
};

FRAME void hurl() {
  throw 42;
}

FRAME void guard_and_hurl() {
  Checker checker;
  descend(300, hurl);
}

FRAME void rethrow() {
  try {
    plain_call(guard_and_hurl);
  } catch (...) {
    CHECK_TRACE();
    throw;
  }
}

struct Left {
  virtual ~Left() = default;
};

struct Right {
  virtual ~Right() = default;
  virtual int answer() = 0;
};

struct Both : Left, Right {
  FRAME int answer() override {
    CHECK_TRACE();
    return 42;
  }
};

FRAME int ask(Right &right) {
  int answer = right.answer();
  CHECK_TRACE();
  return answer;
}

struct Counter {
  ~Counter() {
    destroyed++;
  }
};

FRAME void exit_thread() {
  pthread_exit(nullptr);
}

FRAME void *unwind_thread(void *) {
  Counter counter;
  descend(4, exit_thread);
  return nullptr;
}

} // namespace

CASE(exception_thrown_and_rethrown) {
  for (int round = 1; round <= 3; round++) {
    try {
      descend(round, rethrow);
      CHECK(false);
    } catch (int value) {
      CHECK_TRACE();
      CHECK(value == 42 && destroyed == round);
    }
    CHECK_TRACE();
  }
}

CASE(exception_of_thread_exit) {
  pthread_t thread;
  CHECK(pthread_create(&thread, nullptr, unwind_thread, nullptr) == 0);
  CHECK(pthread_join(thread, nullptr) == 0 && destroyed == 1);
}

CASE(call_through_a_thunk) {
  Both both;
  CHECK(ask(both) == 42);
}

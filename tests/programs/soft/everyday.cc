// What programs do every day, each of which takes the hooks off their fast paths.
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <shstk.h>
#include <thread>

static std::jmp_buf handler;

__attribute__((noinline)) static void descend(int depth, void (*bottom)()) {
  depth ? descend(depth - 1, bottom) : bottom();
  __asm__ volatile("");
}

static int log_and_compare(const void *left, const void *right) {
  char text[4096];
  return shstk_format_trace(text, sizeof text, nullptr) > 0 && left < right;
}

static void sort() {
  int numbers[] = {2, 1};
  std::qsort(numbers, 2, sizeof *numbers, log_and_compare);
}

static void work() {
  descend(2000, sort);
  descend(3, [] { std::raise(SIGUSR1); });
  if (!setjmp(handler))
    descend(5, [] { std::longjmp(handler, 1); });
  try {
    descend(5, [] { throw 1; });
  } catch (int) {
  }
}

int main() {
  std::signal(SIGUSR1, [](int) { descend(3, sort); });
  work();
  std::thread(work).join();
}

// Every kind of frame that compilers make, for stepping through. With an argument, jumps too.
#include <alloca.h>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <shstk.h>
#include <unistd.h>

#define REAL __attribute__((noinline))
#define ESCAPE(object) __asm__ volatile("" : : "r"(object) : "memory")

static volatile int sink;

extern "C" void without_rules(void (*)()), with_wrong_rules(void (*)()), borrowing_rbp(void (*)());

REAL int leaf(int n) {
  return n * sink + 1;
}

REAL int tail_call(int n) {
  return leaf(n + 1);
}

REAL int recurse(int n) {
  return n ? recurse(n - 1) * tail_call(n) + recurse(n / 4) : 1;
}

REAL int many(int a, int b, int c, int d, int e, int f, int g, int h) {
  return leaf(a + b + c + d) + e + f + g + h;
}

REAL void realigned(size_t size) {
  alignas(64) char block[64];
  void *area = alloca(size);
  ESCAPE(block);
  ESCAPE(area);
  sink = many(sink, sink, sink, sink, sink, sink, sink, sink);
}

REAL void variable(size_t size) {
  void *area = alloca(size);
  ESCAPE(area);
  realigned(size + 8);
  ESCAPE(area);
}

REAL void large() {
  char pages[5 * 4096];
  ESCAPE(pages);
  sink = leaf(1);
}

REAL void callback() {
  variable(24);
}

REAL int order(const void *left, const void *right) {
  return leaf(*(const int *)left) - leaf(*(const int *)right);
}

REAL void on_signal(int) {
  variable(40);
}

static jmp_buf landing;

// As an exception lands, the rules put the catcher's frame where this one's letters are.
REAL void leave_by(bool exception) {
  char letters[256];
  memset(letters, 'A', sizeof letters);
  ESCAPE(letters);
  if (exception)
    throw 1;
  longjmp(landing, 1);
}

REAL void jumps() {
  char padding[96];
  ESCAPE(padding);
  if (!setjmp(landing))
    leave_by(false);
  try {
    leave_by(true);
  } catch (int) {
    callback();
  }
}

int main(int argc, char **) {
#ifdef HARDWARE
  if (shstk_enable())
    return 77;
#endif
  static char alternate[64 << 10];
  stack_t stack = {alternate, 0, sizeof alternate};
  struct sigaction action = {};
  action.sa_handler = on_signal;
  sigaction(SIGUSR1, &action, nullptr);
  action.sa_flags = SA_ONSTACK;
  sigaction(SIGUSR2, &action, nullptr);
  sigaltstack(&stack, nullptr);
  if (argc > 1)
    jumps(); // once unwatched, to get the unwinder's start-up out of the way
  raise(SIGTRAP);

  sink = recurse(5);
  large();
  without_rules(callback);
  with_wrong_rules(callback);
  borrowing_rbp(callback);
  raise(SIGUSR1);
  raise(SIGUSR2);
  int numbers[] = {4, 2, 3, 1};
  qsort(numbers, 4, sizeof *numbers, order); // through the lazy binder
  timespec now;
#ifdef __aarch64__
  clock_getres(CLOCK_MONOTONIC, &now); // under QEMU, the time would change faster than it is read
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  void (*volatile unnamed)() = jumps; // so that the call tells nothing of the catcher
  if (argc > 1)
    unnamed();
  _exit(0);
}

// mixed LEAVE ROUTE END: the host abandons some of the library's calls by LEAVE, and then calls it
// again by ROUTE, with stale entries beneath the new ones.
#include "mixed.h"

#include <alloca.h>
#include <cstring>
#include <pthread.h>
#include <string_view>
#include <sys/mman.h>

static std::string_view leave, route;
static action ending;
static void *landing[5];

extern "C" {
char *overflow_end;

REAL void throw_out() {
  throw 1;
}

REAL void jump_out() {
  __builtin_longjmp(landing, 1);
}

// The overflow takes this frame's return address, and a little of its caller's frame.
REAL void dispatch(action handler) {
  overflow_end = static_cast<char *>(__builtin_dwarf_cfa()) + 16;
  handler();
  ESCAPE(0);
}

REAL void poll_once(action handler) {
  char events[512];
  ESCAPE(events);
  dispatch(handler);
  ESCAPE(events);
}

REAL void run_loop(action handler) {
  poll_once(handler);
  ESCAPE(0);
}

// It fits wherever poll_once does, so nothing tells which of the two a pointer has led to.
REAL void poll_twin(action handler) {
  char events[512];
  ESCAPE(events);
  dispatch(handler);
  ESCAPE(events);
}

REAL void run_loop_by_pointer(action handler) {
  static void (*volatile pollers[])(action) = {poll_once, poll_twin};
  pollers[0](handler);
  ESCAPE(0);
}

REAL void with_filled_frame() {
  char request[512];
  memset(request, 'r', sizeof request);
  ESCAPE(request);
  relay(ending);
  ESCAPE(request);
}

REAL void with_untouched_frame() {
  char request[512];
  ESCAPE(request);
  relay(ending);
  ESCAPE(request);
}

REAL void with_variable_frame() {
  static volatile size_t size = 512;
  void *request = alloca(size);
  ESCAPE(request);
  relay(ending);
  ESCAPE(request);
}

REAL void by_generated_code() {
#ifdef __aarch64__
  // sub sp, sp, #0x200; blr x1; udf #0
  static const unsigned code[] = {0xd10803ff, 0xd63f0020, 0};
#else
  // sub $0x208, %rsp; call *%rsi; ud2
  static const unsigned char code[] = {0x48, 0x81, 0xec, 8, 2, 0, 0, 0xff, 0xd6, 0x0f, 0x0b};
#endif
  void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  mprotect(page, 4096, PROT_READ | PROT_EXEC);
  reinterpret_cast<void (*)(action, void (*)(action))>(page)(ending, relay);
  ESCAPE(0);
}

REAL void serve() {
  action next = route == "filled"      ? with_filled_frame
                : route == "untouched" ? with_untouched_frame
                : route == "variable"  ? with_variable_frame
                                       : by_generated_code;
  if (leave == "throw") {
    try {
      ended_outer(throw_out);
    } catch (int) {
      ESCAPE(0);
    }
  } else if (leave == "jump" && !__builtin_setjmp(landing)) {
    ended_outer(jump_out);
  }
  if (route == "loop")
    run_loop(ending);
  else if (route == "pointer")
    run_loop_by_pointer(ending);
  else if (route == "worker")
    worker(reinterpret_cast<void *>(ending));
  else
    next();
  ESCAPE(0);
}
}

int main(int, char **argv) {
  leave = argv[1];
  route = argv[2];
  ending = std::string_view(argv[3]) == "overflow" ? overflow : crash;
  pthread_t thread;
  if (route != "thread")
    relay(serve);
  else if (pthread_create(&thread, nullptr, worker, reinterpret_cast<void *>(ending)) == 0)
    pthread_join(thread, nullptr);
  return 1;
}

// An exception or a jump leaves instrumented code for a host that is not, which then calls back in
// from deeper down. Built twice: with HOST, uninstrumented.
#include <csetjmp>
#include <cstring>

extern std::jmp_buf handler;
void parse(int depth, void (*fail)());
void tick(bool crash);

#define FRAME __attribute__((noinline))
#define KEEP(object) __asm__ volatile("" : : "r"(object) : "memory")

#ifdef HOST
std::jmp_buf handler;

FRAME static void serve(bool clears, bool crash) {
  char request[2048];
  if (clears)
    std::memset(request, 'x', sizeof request);
  KEEP(request);
  tick(crash);
  KEEP(request);
}

// escape throw|jump clear|keep log|crash
int main(int, char **argv) {
  try {
    if (argv[1][0] == 't')
      parse(3, [] { throw 1; });
    else if (!setjmp(handler))
      parse(3, [] { std::longjmp(handler, 1); });
  } catch (int) {
  }
  serve(argv[2][0] == 'c', argv[3][0] == 'c');
  KEEP(argv);
}
#else
#include <shstk.h>

FRAME void parse(int depth, void (*fail)()) {
  depth ? parse(depth - 1, fail) : fail();
  KEEP(fail);
}

FRAME static void note(bool crash) {
  if (crash)
    __builtin_trap();
  shstk_log_trace(2, nullptr);
}

void tick(bool crash) {
  note(crash);
  KEEP(crash);
}
#endif

// watched SCENE: handle() is called in many innocent ways, and overflows at the very end.
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <pthread.h>
#include <string>

#define REAL extern "C" __attribute__((noinline))
#define ESCAPE(object) __asm__ volatile("" : : "r"(object) : "memory")

enum Act {
  RETURN,
  JUMP,
  THROW,
  EXIT,
  WAIT,
  OVERFLOW,
  LEND
};

static std::jmp_buf landing;
static pthread_barrier_t meeting;
static volatile size_t too_much = 160;

// Where GCC for Arm puts a slot below the locals, the overflow of this reaches handle's all the
// same.
REAL void *scribble(void *buffer) {
  for (size_t i = 0; i < too_much; i++)
    static_cast<volatile char *>(buffer)[i] = 'W'; // @write
  return nullptr;
}

REAL void act(Act what) {
  char buffer[16];
  static pthread_t other; // out of the overflow's reach
  if (what == JUMP)
    std::longjmp(landing, 1);
  if (what == THROW)
    throw 1;
  if (what == EXIT)
    pthread_exit(nullptr);
  if (what == WAIT)
    pthread_barrier_wait(&meeting);
  if (what == OVERFLOW)
    scribble(buffer);
  if (what == LEND && pthread_create(&other, nullptr, scribble, buffer) == 0)
    pthread_join(other, nullptr);
  ESCAPE(buffer);
}

// The call at depth `when` acts, after those below it have returned.
REAL void handle(int depth, int when, Act what) {
  if (depth)
    handle(depth - 1, when, what);
  if (depth == when)
    act(what);
  ESCAPE(depth);
}

// Writes, lawfully, where the slots of ended calls were.
REAL void use_stack() {
  volatile char room[2048];
  for (volatile char &byte : room)
    byte = 'u';
}

static void *in_thread(void *what) {
  handle(1, 0, *static_cast<Act *>(what));
  use_stack();
  return nullptr;
}

static void run_threads(int count, Act what) {
  pthread_t threads[8];
  pthread_barrier_init(&meeting, nullptr, count);
  for (int i = 0; i < count; i++)
    pthread_create(&threads[i], nullptr, in_thread, &what);
  for (int i = 0; i < count; i++)
    pthread_join(threads[i], nullptr);
}

static void leave_in_every_way() {
  for (volatile int depth = 0; depth < 3; depth = depth + 1) {
    handle(depth, 0, RETURN);
    use_stack();
    if (!setjmp(landing))
      handle(depth, 0, JUMP);
    use_stack();
    try {
      handle(depth, 0, THROW);
    } catch (int) {
      use_stack();
    }
  }
  run_threads(1, EXIT);
  run_threads(1, RETURN);
}

int main(int argc, char **argv) {
  char room[512];
  ESCAPE(room);
  std::string scene = argc > 1 ? argv[1] : "";
  if (scene == "leaving")
    leave_in_every_way();
  if (scene == "crowd")
    run_threads(6, WAIT);
  std::puts("innocent so far");
  std::fflush(stdout);
  if (scene == "deep")
    handle(12, 9, OVERFLOW);
  else if (scene == "crowd")
    run_threads(1, OVERFLOW);
  else
    handle(0, 0, scene == "lent" ? LEND : OVERFLOW);
  ESCAPE(room);
  return 0;
}

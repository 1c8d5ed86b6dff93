// Ways to crash. All are linked into one program, which runs the one named on its command line.
#ifndef SCENARIO_H
#define SCENARIO_H

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __clang__
#define REAL __attribute__((noinline))
#else
#define REAL __attribute__((noipa))
#endif

struct scenario {
  const char *name;
  void (*run)(void);
};

#define SCENARIO(name)                                                                             \
  REAL void name(void);                                                                            \
  static const struct scenario name##_entry                                                        \
      __attribute__((used, section("scenarios"))) = {#name, name};                                 \
  void name(void)

// The compiler must assume that the object is read and written.
#define ESCAPE(object) __asm__ volatile("" : : "r"(object) : "memory")
// After a call, this keeps it from becoming a jump.
#define NO_TAIL_CALL() __asm__ volatile("")

extern int *volatile null_pointer;
#define CRASH() (*null_pointer = 1)

// The first word above an object on the stack that holds this return address.
char *slot_above(const void *object, size_t size, const void *return_address);
#define OWN_SLOT(object) slot_above(&(object), sizeof(object), __builtin_return_address(0))

// How many bytes from an object reach through a slot.
static inline size_t through(const void *object, const char *slot) {
  return (size_t)(slot + sizeof(void *) - (const char *)object);
}

// These write past any end, unseen by the compiler.
void fill(void *to, int byte, size_t size);
void copy(void *to, const void *from, size_t size);

void crash_here(void);
void handle(int number, void (*handler)(int), int flags);
// Returns once the thread is asleep in a system call.
void wait_until_asleep(const volatile pid_t *tid);

#endif

// Ways to crash. All are linked into one program, which runs the one named on its command line.
#ifndef SCENARIO_H
#define SCENARIO_H

#include "runtime/machine.h"

#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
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

// What __builtin_trap raises.
#define TRAP_SIGNAL BY_MACHINE(SIGILL, SIGTRAP)

// The first word above an object on the stack that holds this return address.
char *slot_above(const void *object, size_t size, const void *return_address);
// Likewise below a function's CFA.
char *slot_below(const void *cfa, const void *return_address);
// The function's own slot if that lies above the object, or else its caller's.
char *next_slot(const void *object, char *own_slot, const void *cfa);

// OWN_SLOT is where this function keeps its return address. NEXT_SLOT is the first that an overflow
// of the object reaches. They differ on AArch64, where GCC puts the slot below the locals.
#ifdef __aarch64__
#ifdef __clang__
#define __builtin_dwarf_cfa __builtin_sponentry // its own gives the frame pointer
#endif
#define OWN_SLOT(object)                                                                           \
  ((void)&(object), slot_below(__builtin_dwarf_cfa(), __builtin_return_address(0)))
#define NEXT_SLOT(object) next_slot(&(object), OWN_SLOT(object), __builtin_dwarf_cfa())
#else
#define OWN_SLOT(object) slot_above(&(object), sizeof(object), __builtin_return_address(0))
#define NEXT_SLOT OWN_SLOT
#endif

// The same as OWN_SLOT, with no call. On AArch64 it takes a frame pointer.
#define RETURN_SLOT                                                                                \
  (BY_MACHINE((void *volatile *)__builtin_dwarf_cfa() - 1,                                         \
              (void *volatile *)__builtin_frame_address(0) + 1))

// How many bytes from an object reach through a slot.
static inline size_t through(const void *object, const char *slot) {
  return (size_t)(slot + sizeof(void *) - (const char *)object);
}

// These write past any end, unseen by the compiler.
void fill(void *to, int byte, size_t size);
void copy(void *to, const void *from, size_t size);

// With no help from the runtime. The shadow stack starts out empty, so the caller must not return.
static inline __attribute__((always_inline)) void enable_or_exit(void) {
#ifdef __aarch64__
  register long failure __asm__("x0") = 75; // PR_SET_SHADOW_STACK_STATUS
  __asm__ volatile("mov x1, #1; mov x2, #0; mov x3, #0; mov x4, #0; mov x8, %1; svc #0"
                   : "+r"(failure)
                   : "i"(SYS_prctl)
                   : "x1", "x2", "x3", "x4", "x8", "memory");
#else
  long failure;
  __asm__ volatile("syscall"
                   : "=a"(failure)
                   : "0"(SYS_arch_prctl), "D"(0x5001), "S"(1)
                   : "rcx", "r11", "memory");
#endif
  if (failure)
    _exit(77);
}

void crash_here(void);
void handle(int number, void (*handler)(int), int flags);
// Returns once the thread is asleep in a system call.
void wait_until_asleep(const volatile pid_t *tid);

#endif

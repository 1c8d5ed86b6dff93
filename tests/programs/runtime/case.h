/* Self-checking cases. One program holds them all, and runs the one that its argument names. The
 * same cases run on both kinds of shadow stack. case.c is never instrumented. */
#ifndef CASE_H
#define CASE_H

#include <shstk.h>
#include <stdbool.h>
#include <stdint.h>

#include "machine.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A function that stays a function, and a statement that keeps the call before it a call. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

void case_add(const char *name, void (*function)(void));
#define CASE(name)                                                                                 \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void add_##name(void) {                                      \
    case_add(#name, name);                                                                         \
  }                                                                                                \
  FRAME static void name(void)

__attribute__((noreturn)) void fail(const char *file, int line, const char *what);
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

/* Checks that a capture is exactly the chain that libgcc's unwinder finds on the ordinary stack.
 * CHECK_TRACE also holds a software stack's entries to that chain, so none may be dead or missing.
 */
void check_trace_at(const char *file, int line, bool with_entries);
#define CHECK_TRACE() CHECK_CHAIN(true)
#define CHECK_CAPTURE() CHECK_CHAIN(false)
#define CHECK_CHAIN(with_entries)                                                                  \
  do {                                                                                             \
    check_trace_at(__FILE__, __LINE__, with_entries);                                              \
    NO_TAIL_CALL;                                                                                  \
  } while (0)

/* Calls `bottom` under `depth` more frames. This one is instrumented, in the cases' own code. */
void descend(int depth, void (*bottom)(void));

/* From uninstrumented code. */
void plain_call(void (*function)(void));
__attribute__((noreturn)) void plain_longjmp(void *buffer);

bool hardware_is_on(void);

/* Runs a function in a child, and returns its wait status. */
int status_of(void (*function)(void));

/* Runs a function in a new thread. Unlike the first thread's, its software stack starts small. */
void run_in_thread(void (*function)(void));

/* The number of mappings, and of the registry's records. */
int count_mappings(void);
int count_records(void);
struct shstk_thread *own_record(void);

/* Gives the thread an alternate signal stack in the given memory. */
void use_alternate_stack(void *memory, size_t size);
void handle(int number, void (*handler)(int), int flags);

#ifdef __cplusplus
}
#endif

#endif

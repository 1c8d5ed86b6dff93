// A program of two halves: mixed_library.cc has a software shadow stack, and mixed_host.cc has
// none.
#ifndef MIXED_H
#define MIXED_H

#include <cstddef>

#ifdef __clang__
#define REAL __attribute__((noinline))
#else
#define REAL __attribute__((noipa))
#endif
#define ESCAPE(object) __asm__ volatile("" : : "r"(object) : "memory")

extern "C" {
using action = void (*)();

// In the library.
void ended_outer(action leave), relay(action next), crash(), overflow(), *worker(void *);

// In the host.
void run_loop(action handler);
extern char *overflow_end;
}

#endif

/* Listing all the calls under way in a healthy thread, with libgcc's unwinder. */
#ifndef RUNTIME_LIB_UNWIND_CALLERS_H
#define RUNTIME_LIB_UNWIND_CALLERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The return addresses of the frames at and above `lowest_sp`, innermost first. */
struct callers {
  uintptr_t lowest_sp;
  uintptr_t *addresses;
  size_t capacity;

  size_t count;               /* may exceed the capacity */
  uintptr_t last_pc, last_sp; /* of the outermost frame */
  bool in_handler;
};

/* Fills in the second group of members. Returns 0, -EDEADLK in a signal handler, or -ENOEXEC if the
 * calls cannot be traced back to the start of the thread. */
int shstk_callers_list(struct callers *callers);

#endif

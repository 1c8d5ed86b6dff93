/* A walk of the ordinary stack, set beside the hardware shadow stack.
 *
 * A jump that the runtime does not see leaves the entries of ended calls behind, and later calls
 * pile up on those. So the live return addresses are among the entries, in order, but may not be
 * all of them. */
#ifndef RUNTIME_LIB_TRACE_HARDWARE_H
#define RUNTIME_LIB_TRACE_HARDWARE_H

#include "runtime/lib/stacks/entries.h"
#include "runtime/lib/trace/frames.h"

struct match {
  enum {
    MATCH_FAILED, /* the walk met an address that is no entry, or ended too soon */
    MATCH_SO_FAR, /* it reached its limit, or code without CFI */
    MATCH_WHOLE,
  } outcome;
  size_t frames;         /* how many return addresses were found among the entries */
  const uint64_t *first; /* the entry of the first of them */
  uintptr_t oldest_dead; /* the last entry that was passed over to reach that one, or 0 */
  bool skipped;          /* any entry was passed over */
};

struct match shstk_hardware_match(struct walk walk, struct entries entries, size_t most_frames);

/* Whether two return addresses lie in one function. */
bool shstk_same_function(uintptr_t one, uintptr_t other);

/* Adds the callers of the walk's frame: the entries, less those that the walk proves dead, and
 * after each signal's restorer the address at which the signal struck. `walk` is null where it
 * cannot be had. Unless it `expects_dead`, it walks no further than the oldest signal. */
void shstk_hardware_trace(struct entries entries, struct walk *walk, bool expects_dead,
                          struct frames *frames);

/* The pointer at which the frame that holds the stack address `sp` is the innermost. Returns 0 if
 * it is not among the callers. */
uintptr_t shstk_hardware_pointer_for(uintptr_t sp);

#endif

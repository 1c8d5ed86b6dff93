/* Following a function's frame, and its return address, along every path.
 *
 * A call leaves that address in x30. The function may save it in a slot of its frame, and then
 * reloads it before it returns. The compiler's CFI does not tell just where: GCC's comes
 * late, and Clang has none for an epilogue before version 15, or under -Oz. */
#ifndef RUNTIME_CC_AARCH64_FRAME_H
#define RUNTIME_CC_AARCH64_FRAME_H

#include "runtime/cc/as/listing.h"

/* What is found for one instruction. */
struct step {
  const struct frame_rules *before, *after; /* the true rules */
  enum {
    LEAVES_SLOT,
    SAVES,
    RELOADS
  } action;
  long slot; /* from the stack pointer, after a save or before a reload */
};

/* Fills in a step for each instruction. Returns false if the function saves no return address, or
 * unless each path is seen to reload what it has saved. */
bool frame_follow(const struct listing *listing, const struct function *function,
                  struct step *steps);

#endif

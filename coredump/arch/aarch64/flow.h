// The state of a function's frame before each of its instructions, by following its branches.
#ifndef COREDUMP_ARCH_AARCH64_FLOW_H
#define COREDUMP_ARCH_AARCH64_FLOW_H

#include "coredump/arch/aarch64/machine.h"

struct flow_point {
  struct frame_state frame;
  bool is_reached; // padding is not
  bool is_label;   // some jump may lead here
  bool is_pending;
};

static inline bool flow_goes_on(const struct a64_instruction *instruction) {
  enum a64_operation operation = instruction->operation;
  return operation != A64_JUMP && operation != A64_RETURN && operation != A64_TRAP;
}

// One for each instruction, in a new array. NULL if there is no memory.
struct flow_point *flow_follow(const struct function_code *function);

#endif

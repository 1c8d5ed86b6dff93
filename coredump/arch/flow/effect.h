// What one instruction does, in terms that every architecture shares. Only what bears on a frame
// is described: where control goes, and how whole words move between registers and memory.
#ifndef COREDUMP_ARCH_FLOW_EFFECT_H
#define COREDUMP_ARCH_FLOW_EFFECT_H

#include "symbolize/cfi/registers.h"

enum control {
  CONTROL_NEXT,
  CONTROL_PADDING, // a no-op, such as those that align a function or a loop
  CONTROL_CALL,
  CONTROL_BRANCH, // a conditional jump
  CONTROL_JUMP,
  CONTROL_RETURN,
  CONTROL_TRAP,
  CONTROL_FILLER, // a trap that linkers put between functions, or bytes that are no instruction
};

// The sum is `base` + `amount` + `index` * `scale`, in which NO_REGISTER counts as 0.
enum operation_kind {
  OPERATION_SET,    // `data` to the sum
  OPERATION_LOAD,   // `data` from the word at the sum
  OPERATION_STORE,  // `data` there
  OPERATION_ALIGN,  // set `data` to `base`, rounded down
  OPERATION_INSERT, // `amount` into the 16 bits of `data` that start at bit `scale`
};

struct operation {
  uint8_t kind, data, base, index;
  int32_t scale;
  uint64_t amount;
};

struct effect {
  uint64_t address, next;
  enum control control;
  uint64_t target;  // of a direct call or jump; else 0
  uint64_t through; // the word that holds the target, if that is at a fixed address; else 0
  uint8_t pointer;  // the register that holds the target, or NO_REGISTER
  bool calls_hook;  // from a gate of the software shadow stack
  uint8_t operation_count;
  struct operation operations[3];
  uint64_t clobbered; // the registers that it changes in other ways, after those operations
};

static inline bool effect_goes_on(const struct effect *effect) {
  return effect->control <= CONTROL_BRANCH;
}

static inline bool effect_is_padding(const struct effect *effect) {
  return effect->control == CONTROL_PADDING || effect->control == CONTROL_FILLER;
}

// 0 unless the instruction is a direct jump, with or without a condition.
static inline uint64_t effect_jump_target(const struct effect *effect) {
  return effect->control == CONTROL_CALL ? 0 : effect->target;
}

// One bit for each register that the instruction changes.
static inline uint64_t effect_written(const struct effect *effect) {
  uint64_t written = effect->clobbered;
  for (unsigned i = 0; i < effect->operation_count; i++)
    if (effect->operations[i].kind != OPERATION_STORE)
      written |= REGISTER_BIT(effect->operations[i].data);
  return written;
}

static inline struct operation *effect_add(struct effect *effect, enum operation_kind kind,
                                           unsigned data, unsigned base, uint64_t amount) {
  struct operation *operation = &effect->operations[effect->operation_count++];
  *operation = (struct operation){kind, (uint8_t)data, (uint8_t)base, NO_REGISTER, 0, amount};
  return operation;
}

#endif

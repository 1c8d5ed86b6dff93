// What one instruction does to pointers and lengths, in terms that every architecture shares. This
// serves the search for an overflow's writer (coredump/blame/writes/). It covers more instructions
// than effect.h does, and is less exact: it makes no difference between 32 and 64 bits.
#ifndef COREDUMP_ARCH_FLOW_DATA_H
#define COREDUMP_ARCH_FLOW_DATA_H

#include "coredump/arch/flow/effect.h"

enum {
  REGISTER_TEMPORARY = REGISTER_PC, // holds a value from one step of an instruction to the next
};

// The sum is `base` + `amount` + `index` * `scale`, in which NO_REGISTER counts as 0.
enum data_step_kind {
  DATA_SET,     // `data` to the sum
  DATA_CHOOSE,  // `data` to `base` if the condition holds, and else to `index`
  DATA_MASK,    // `data` to `base` & `amount`
  DATA_SHIFT,   // `data` to `base` >> `amount`
  DATA_FORGET,  // `data` to something unknown
  DATA_LOAD,    // `data` from the `size` bytes at the sum
  DATA_STORE,   // `data` there, or with NO_REGISTER something unknown
  DATA_LEAK,    // `data` goes where it cannot be followed, as into a vector register
  DATA_COMPARE, // `data` with the sum
};

struct data_step {
  uint8_t kind, data, base, index;
  uint8_t count; // the register that says how often a store is repeated, or NO_REGISTER
  uint16_t size;
  int32_t scale;
  uint64_t amount;
};

// Of the last comparison, whether signed or not. Opposites differ in their lowest bit.
enum condition {
  CONDITION_OTHER,
  CONDITION_EQUAL = 2,
  CONDITION_UNEQUAL,
  CONDITION_BELOW,
  CONDITION_AT_LEAST,
  CONDITION_AT_MOST,
  CONDITION_ABOVE,
};

struct data_effect {
  struct effect effect; // says where control goes. Its `clobbered` applies after the steps
  struct data_step steps[4];
  uint8_t step_count;
  bool sets_flags;
  enum condition condition; // on which a branch is taken, or a choice is made
  bool is_signed;           // that condition
};

static inline struct data_step *data_add(struct data_effect *effect, enum data_step_kind kind,
                                         unsigned data, unsigned base, uint64_t amount) {
  struct data_step *step = &effect->steps[effect->step_count++];
  *step = (struct data_step){kind,        (uint8_t)data, (uint8_t)base,   NO_REGISTER,
                             NO_REGISTER, .scale = 1,    .amount = amount};
  return step;
}

// Compilers add a little to an aligned address by setting its low bits. False for any other bits.
static inline bool data_add_low_bits(struct data_effect *effect, unsigned data, unsigned base,
                                     uint64_t bits) {
  return bits < 64 && data_add(effect, DATA_MASK, data, base, ~bits) &&
         data_add(effect, DATA_SET, data, data, bits);
}

// For an instruction that the effect describes well enough.
static inline void data_add_operations(struct data_effect *effect) {
  static const uint8_t kinds[] = {[OPERATION_SET] = DATA_SET,
                                  [OPERATION_LOAD] = DATA_LOAD,
                                  [OPERATION_STORE] = DATA_STORE,
                                  [OPERATION_ALIGN] = DATA_FORGET,
                                  [OPERATION_INSERT] = DATA_FORGET};
  for (unsigned i = 0; i < effect->effect.operation_count; i++) {
    const struct operation *operation = &effect->effect.operations[i];
    struct data_step *step = data_add(effect, kinds[operation->kind], operation->data,
                                      operation->base, operation->amount);
    step->index = operation->index;
    step->scale = operation->scale;
    step->size = sizeof(uint64_t);
  }
}

#endif

#include "coredump/blame/writes/rounds.h"

// In the first round, and so between two exact values; else 0.
static uint16_t stride_of(const struct state *head, const struct state *state, unsigned number) {
  struct datum before = head->registers[number], after = state->registers[number];
  bool is_known = datum_is_exact(before) && datum_is_exact(after) &&
                  before.on_stack == after.on_stack && after.low - before.low <= UINT16_MAX;
  return is_known ? (uint16_t)(after.low - before.low) : 0;
}

// After the first; 0 where that is not known.
static uint64_t count_rounds(const struct state *head, const struct state *state,
                             enum condition condition) {
  struct datum counter = state->compared[0], end = state->compared[1];
  if (!state->has_comparison || !datum_is_exact(counter) || !datum_is_exact(end) ||
      end.low - counter.low > INT32_MAX ||
      (condition != CONDITION_UNEQUAL && condition != CONDITION_BELOW &&
       condition != CONDITION_AT_MOST))
    return 0;
  uint64_t distance = end.low - counter.low + (condition == CONDITION_AT_MOST), rounds = 0;
  for (unsigned number = REGISTER_FP; number < MAX_REGISTERS; number++) {
    uint16_t stride = stride_of(head, state, number);
    if (stride && state->registers[number].low == counter.low)
      rounds = (distance + stride - 1) / stride;
  }
  return rounds;
}

void rounds_bound(const struct state *head, struct strides *strides, enum condition condition,
                  struct state *state) {
  uint64_t rounds = count_rounds(head, state, condition);
  for (unsigned number = REGISTER_FP; number < MAX_REGISTERS; number++) {
    struct datum *datum = &state->registers[number], before = head->registers[number];
    if (rounds && stride_of(head, state, number)) {
      strides->of[number] = stride_of(head, state, number);
      datum->high = before.low + rounds * strides->of[number];
    } else if (strides->of[number] && datum_is_bounded(before) &&
               datum->high == before.high + strides->of[number]) {
      datum->high = before.high;
    }
  }
}

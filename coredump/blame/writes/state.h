// The registers and memory before an instruction, as far as they bear on where it may write.
#ifndef COREDUMP_BLAME_WRITES_STATE_H
#define COREDUMP_BLAME_WRITES_STATE_H

#include "coredump/arch/flow/data.h"
#include "coredump/blame/writes/datum.h"

enum {
  MAX_CELLS = 40,
  // The stack pointer is taken to fall by this much where the true amount is computed, as for
  // alloca. All that is allocated so then has addresses of its own.
  ALLOCATION_BYTES = 1 << 16,
  MAX_ALLOCATIONS = 16, // in one frame
};

// A word on the stack, or a global that holds an address on the stack.
struct cell {
  uint64_t address;
  struct datum datum;
};

struct state {
  const struct places *places;
  bool allocates; // the function does, as by alloca
  struct datum registers[MAX_REGISTERS];
  uint64_t fresh; // the registers that have been set since the last call, as its arguments are
  struct cell cells[MAX_CELLS];
  size_t cell_count;
  uint64_t escaped; // the places whose address has gone where it cannot be followed
  bool has_comparison;
  struct datum compared[2];
};

// The number may be NO_REGISTER.
struct datum state_register(const struct state *state, unsigned number);
void state_set(struct state *state, unsigned number, struct datum datum);

struct datum state_sum(const struct state *state, const struct data_step *step);

// The word at the address.
struct datum state_peek(const struct state *state, uint64_t address);

void state_take_step(struct state *state, const struct data_effect *effect,
                     const struct data_step *step);

// Applies what is known on a path where the instruction's condition holds, or does not.
void state_assume(struct state *state, const struct data_effect *effect, bool holds);

// The places that code can reach through a pointer: those that it points into, and those whose
// addresses lie there.
uint64_t state_reachable(const struct state *state, struct datum pointer);

// The places whose addresses lie in globals.
uint64_t state_published(const struct state *state);

// For a call of unknown code that was given this pointer.
void state_spoil(struct state *state, struct datum pointer);

// Forgets the stack below this address.
void state_pop_frame(struct state *state, uint64_t stack_pointer);

// As datum_join does.
bool state_join(struct state *known, const struct state *other, bool widens);

#endif

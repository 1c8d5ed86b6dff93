// Running instructions on paper: what is known of a function's registers and frame, whatever its
// arguments were. flow.h says what this is for.
#ifndef COREDUMP_ARCH_FLOW_MACHINE_H
#define COREDUMP_ARCH_FLOW_MACHINE_H

#include "coredump/arch/arch.h"

enum {
  SIZE_VARIES = -1,
};

enum value_kind {
  VALUE_UNKNOWN,
  VALUE_CONSTANT,
  VALUE_IN_FRAME,      // an address, `number` from the CFA
  VALUE_FLOATING,      // an address, `number` from one place of unknown depth, as after realigning
  VALUE_INDEXED,       // a constant plus something unknown, as the way into a jump table is
  VALUE_FROM_FRAME,    // the word at an address in the frame
  VALUE_FROM_FLOATING, // the word at a floating address
  VALUE_FROM_GLOBAL,   // the word at the address `number`
  VALUE_FROM_POINTER,  // the word that that word points to, as through the GOT
};

struct value {
  enum value_kind kind;
  uint64_t number;
};

// Where the value is that a register had on entry.
enum whereabouts {
  NOT_SAVED, // so still in the register
  SAVED,
  RELOADED,
  LOST,
};

struct saved_register {
  enum whereabouts where;
  struct value slot;
};

// How a state was come by, the firmest first.
enum footing {
  FOOTING_FOLLOWED,  // along the function's branches
  FOOTING_CONFIRMED, // guessed, but a path from there returns or meets the rest, and it fits
  FOOTING_GUESSED,   // for code that no branch names
  FOOTING_NONE,      // likewise, but no guess fits
};

struct machine {
  const struct arch *arch;
  enum footing footing;
  struct value values[MAX_REGISTERS];
  // For the callee-saved registers, and for `abi.return_address`.
  struct saved_register saved[KEPT_REGISTERS];
  uint64_t intact;       // those of them that hold what they held on entry, saved or not
  struct value cfa_slot; // where a realigned frame keeps its CFA
};

// As a call leaves it.
struct machine machine_on_entry(const struct arch *arch);

// With a frame of this size, which may be SIZE_VARIES, and nothing known of its layout.
struct machine machine_with_frame(const struct arch *arch, int64_t size);

// Those of `effect->clobbered` that are lost. The hooks of a software shadow stack leave a
// function's arguments and its result as they are.
uint64_t machine_clobbered(const struct arch *arch, const struct effect *effect);

void machine_execute(struct machine *machine, const struct effect *effect);

// Keeps only what holds in both states. Returns whether `machine` has changed.
bool machine_join(struct machine *machine, const struct machine *other);

// The number may be NO_REGISTER.
struct value machine_value(const struct machine *machine, unsigned number);

// The sum of an operation.
struct value machine_sum(const struct machine *machine, const struct operation *operation);

static inline bool value_is_on_stack(struct value value) {
  return value.kind == VALUE_IN_FRAME || value.kind == VALUE_FLOATING;
}

// SIZE_VARIES unless the value is an address at or below the CFA.
static inline int32_t value_depth(struct value value) {
  return value.kind == VALUE_IN_FRAME && -value.number <= INT32_MAX ? (int32_t)-value.number
                                                                    : SIZE_VARIES;
}

static inline int32_t machine_frame_size(const struct machine *machine) {
  return value_depth(machine->values[REGISTER_SP]);
}

static inline bool is_in_register(struct saved_register saved) {
  return saved.where == NOT_SAVED || saved.where == RELOADED;
}

// Whether a return, or a tail call, would be right in this state.
bool machine_may_leave(const struct machine *machine);

// Whether a jump through a pointer must stay in the function.
bool machine_jumps_by_table(const struct machine *machine, const struct effect *jump);

#endif

// Running a function's instructions on paper: what is known of its frame and registers at each.
#ifndef COREDUMP_ARCH_AARCH64_MACHINE_H
#define COREDUMP_ARCH_AARCH64_MACHINE_H

#include "coredump/arch/aarch64/decode.h"

enum {
  SIZE_VARIES = -1,
};

// Where the value is that x29 or x30 had on entry.
enum whereabouts {
  NOT_SAVED, // so still in the register
  SAVED,
  RELOADED,
  LOST,
};

struct saved_register {
  enum whereabouts where;
  int32_t depth; // of its slot; 0 where unknown
};

// What is carried along every branch.
struct frame_state {
  int32_t size;         // or SIZE_VARIES
  int32_t record_depth; // of what x29 points to; 0 unless that is the function's frame record
  struct saved_register frame_pointer, link;
};

enum value_kind {
  VALUE_UNKNOWN,
  VALUE_CONSTANT,
  VALUE_IN_FRAME,     // an address, `number` from the CFA
  VALUE_INDEXED,      // a constant plus something unknown, as the way into a jump table is
  VALUE_FROM_FRAME,   // the word at such an address in the frame
  VALUE_FROM_GLOBAL,  // the word at the address `number`
  VALUE_FROM_POINTER, // the word that that word points to, as through the GOT
};

struct value {
  enum value_kind kind;
  uint64_t number;
};

struct machine {
  struct frame_state frame;
  struct value values[A64_SP]; // known only until the next label
};

static inline bool is_in_register(struct saved_register saved) {
  return saved.where == NOT_SAVED || saved.where == RELOADED;
}

struct value machine_value(const struct machine *machine, unsigned number);

// Of a load or a store.
struct value machine_address(const struct machine *machine,
                             const struct a64_instruction *instruction);

// Whether a jump through a register stays in the function.
bool machine_jumps_by_table(const struct machine *machine, const struct a64_instruction *jump);

void machine_execute(struct machine *machine, const struct a64_instruction *instruction);

#endif

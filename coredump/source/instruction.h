// What one machine instruction does, given the registers that it ran with.
#ifndef COREDUMP_SOURCE_INSTRUCTION_H
#define COREDUMP_SOURCE_INSTRUCTION_H

#include "coredump/target/modules.h"

enum instruction_kind {
  INSTRUCTION_OTHER,
  INSTRUCTION_CALL,
  INSTRUCTION_JUMP,
  INSTRUCTION_RETURN,
  INSTRUCTION_DIVIDE, // of integers
  INSTRUCTION_EXCHANGE,
  INSTRUCTION_TRAP, // it always faults in a program: UD2, HLT
  INSTRUCTION_X87,  // it reports the exception of an earlier one
};

struct memory_access {
  bool known;         // its range
  struct range range; // for a repeated string instruction, of the next few rounds
  bool writes;
  bool on_stack;   // at a constant distance from the stack pointer
  bool misaligned; // and the instruction does not allow that
};

struct instruction_facts {
  struct range range;
  enum instruction_kind kind;
  bool indirect;  // a branch through a register or memory
  bool has_value; // a branch's target, or the divisor
  uint64_t value;
  struct memory_access accesses[2];
  size_t access_count;
};

// Registers need not be known. The thread pointer is 0 where it is not.
bool instruction_examine(struct modules *modules, uint64_t address,
                         const struct registers *registers, uint64_t thread_pointer,
                         struct instruction_facts *facts);

// In AT&T syntax, as GDB has it; "" where it cannot be read.
struct instruction_text {
  char text[128];
};
struct instruction_text instruction_format(struct modules *modules, uint64_t address);

#endif

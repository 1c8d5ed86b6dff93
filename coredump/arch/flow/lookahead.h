// Following the code forward from an address to a return. This needs neither the start of the
// function nor its end, and crosses into cold parts and tail calls as the processor would.
//
// Paths that make no call are tried first, and those that pass a call which may not return last.
// What comes after such a call may be another function, so a path through one proves less.
#ifndef COREDUMP_ARCH_FLOW_LOOKAHEAD_H
#define COREDUMP_ARCH_FLOW_LOOKAHEAD_H

#include "coredump/arch/flow/machine.h"

// What the code would do if a call led to it.
struct callee_outlook {
  enum answer is_function; // whether it keeps to the calling convention from there
  enum answer returns;
};

struct callee_outlook lookahead_as_callee(const struct arch *arch, const struct code_reader *reader,
                                          uint64_t address);

// The state at the address, by what an epilogue undoes. False if no return is found.
bool lookahead_find_state(const struct arch *arch, const struct code_reader *reader,
                          uint64_t address, struct machine *state);

// False where there is no code to read.
bool lookahead_fetch(const struct arch *arch, const struct code_reader *reader, uint64_t address,
                     struct effect *effect);

#endif

/* The general registers, by their DWARF numbers. */
#ifndef RUNTIME_CC_X86_64_REGISTERS_H
#define RUNTIME_CC_X86_64_REGISTERS_H

#include "runtime/cc/as/machine.h"

enum {
  RAX,
  RDX,
  RCX,
  RBX,
  RSI,
  RDI,
  RBP,
  RSP,
  R8,
  R9,
  R10,
  R11,
  R12,
  R13,
  R14,
  R15,
  GENERAL_COUNT
};

#define USUAL_ARGUMENTS                                                                            \
  (REGISTER(RDI) | REGISTER(RSI) | REGISTER(RDX) | REGISTER(RCX) | REGISTER(R8) | REGISTER(R9))
/* No unwinder restores these, so a landing pad cannot read them either. */
#define CALLER_SAVED (REGISTER(RAX) | REGISTER(R10) | REGISTER(R11) | USUAL_ARGUMENTS)
#define CALLEE_SAVED                                                                               \
  (REGISTER(RBX) | REGISTER(RBP) | REGISTER(R12) | REGISTER(R13) | REGISTER(R14) | REGISTER(R15))

struct named_register {
  int number; /* -1 for any but a general register */
  int bytes;
};

/* `name` comes without its '%'. */
struct named_register register_named(const char *name, size_t length);

const char *register_name(int number);

#endif

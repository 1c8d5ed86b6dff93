/* The general registers, by their DWARF numbers, and what calling conventions make of them. */
#ifndef SHSTK_ARCH_X86_64_AS_REGISTERS_H
#define SHSTK_ARCH_X86_64_AS_REGISTERS_H

#include "runtime/as/machine.h"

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

struct named_register {
  int number; /* -1 for any but a general register */
  int bytes;
};

/* `name` comes without its '%'. */
struct named_register register_named(const char *name, size_t length);

const char *register_name(int number);

/* The registers that may hold a call's results, and those that hold no argument. */
extern const register_set machine_results, machine_never_arguments;

/* What a function shows of its calling convention, which may be an unusual one. */
struct convention {
  const char *name;
  bool by_gcc;
  register_set saved;      /* anywhere in it */
  register_set overwrites; /* by its own instructions */
  register_set by_callees; /* what the compiler must take its calls to change */
};

/* The registers that a function's callers do not expect it to keep. */
register_set machine_may_change(const struct convention *function);

/* Those among them that hold nothing as it starts, and those that hold nothing as it returns. */
register_set machine_free_at_entry(const struct convention *function);
register_set machine_free_at_return(const struct convention *function);

#endif

/* What the pass over the assembly needs to know of an instruction set. */
#ifndef SHSTK_AS_MACHINE_H
#define SHSTK_AS_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A bit for each register, by its DWARF number. */
typedef uint64_t register_set;
#define REGISTER_COUNT 63
#define REGISTER(number) ((register_set)1 << (number))
#define CONDITION_FLAGS REGISTER(REGISTER_COUNT)
#define ALL_REGISTERS (CONDITION_FLAGS - 1)

#define BASE_UNKNOWN (-1)

/* The unwind rules at an instruction. The frame's address is register `base` plus `offset`. */
struct frame_rules {
  int base;
  long offset;
  register_set saved;
  int saved_at[REGISTER_COUNT]; /* from the frame's address, or 0 for any other kind of rule */
};

enum flow {
  FLOW_NEXT,
  FLOW_CALL,
  FLOW_JUMP,
  FLOW_BRANCH, /* to the target, or on */
  FLOW_INDIRECT_JUMP,
  FLOW_RETURN,
  FLOW_TRAP,
  FLOW_FOREIGN, /* no ordinary function has such an instruction */
};

/* What an instruction does. Where that is in doubt, it reads more and overwrites less. */
struct effects {
  enum flow flow;
  const char *target; /* a symbol, where a call or a jump names one */
  register_set reads, overwrites;
  register_set names;          /* every register that it may touch */
  register_set writes;         /* those that it may change */
  register_set stores_through; /* those that make up an address that it may write to */
  bool exposes_frame;    /* it takes an address in the frame, indexes it, or writes the slot */
  bool copies_stack_top; /* to the frame pointer: that exposes it, unless it sets up the frame */
  bool below_stack;      /* it uses memory under the stack pointer */
  bool is_prefix;        /* of the next line's instruction */
  bool is_filler;        /* it does nothing, and may have to open the function */
  bool is_landing;       /* it must stay right after its label */
  bool starts_sequence;  /* the linker rewrites everything from here to the next call */
  bool is_hidden_call;   /* the compiler takes this call for none, and may use the red zone */
  bool names_scalable_vector; /* a system call keeps only part of such a register */
};

extern const struct frame_rules machine_rules_at_entry;

/* The registers that a call may change. */
extern const register_set machine_call_clobbers;

/* How a call of inline code's hooks starts, in a file that has its gates already. */
extern const char machine_hook_call[];

/* Where Clang would have used its own assembler: a last argument that makes the real one take all
 * that Clang writes, or null. */
extern const char *const machine_lenient_argument;

/* The assembler's arguments that Clang has no use for, and those that are options of Clang itself,
 * as is_one_of takes them; and the option that has Clang assemble for this machine, or null. */
extern const char machine_not_for_clang[], machine_clang_options[];
extern const char *const machine_clang_target;

/* Whether the assembler, given this argument, makes code for some other machine. */
bool machine_is_other(const char *assembler_argument);

/* For a file in a syntax that gets no gates: mends its calls of the hooks, in place. Returns
 * whether it has any. */
bool machine_mend_hooks(char *text, size_t size);

/* Whether a comment starts here. */
bool machine_is_comment(const char *text);

/* The DWARF number of a register, given that or its name. It is -1 if there is none. */
int machine_register_number(const char *text);

struct effects machine_decode(const char *instruction, const struct frame_rules *rules);

/* The same for one line of an asm statement, which need not be understood. */
struct effects machine_guess(const char *text);

#endif

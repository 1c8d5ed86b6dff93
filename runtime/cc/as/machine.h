/* What the pass over the assembly needs to know of an instruction set. */
#ifndef RUNTIME_CC_AS_MACHINE_H
#define RUNTIME_CC_AS_MACHINE_H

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

/* The CFI at an instruction. The canonical frame address (CFA) is register `base` plus `offset`. */
struct frame_rules {
  int base;
  long offset;
  register_set saved;
  int saved_at[REGISTER_COUNT]; /* from the CFA, or 0 for any other kind of rule */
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
  register_set pops;           /* the one that it pops, if that is all that it does */
  long stack_growth;           /* how far it lowers the stack pointer */
  bool sets_stack;             /* it moves the stack pointer in some other way */
  bool exposes_frame;    /* it takes an address in the frame, indexes it, or writes the slot */
  bool copies_stack_top; /* to the frame pointer: that exposes it, unless it sets up the frame */
  bool below_stack;      /* it uses memory under the stack pointer */
  bool is_prefix;        /* of the next line's instruction */
  bool is_data;          /* it is a directive whose bytes are no instruction that we know */
  bool skips_next_line;  /* which is data */
  bool is_filler;        /* it does nothing, and may have to open the function */
  bool is_landing;       /* it must stay right after its label */
  bool is_barrier;       /* after a jump or a return, it is there to stop speculation */
  bool starts_sequence;  /* the linker rewrites everything from here to the next call */
  bool is_hidden_call;   /* the compiler takes this call for none, and may use the red zone */
  bool names_scalable_vector; /* a system call keeps only part of such a register */
};

static inline void effects_doubt(struct effects *effects) {
  effects->reads = ALL_REGISTERS | CONDITION_FLAGS;
  effects->overwrites = 0;
  effects->names = effects->writes = ALL_REGISTERS;
}

extern const struct frame_rules machine_rules_at_entry;

/* The functions that compilers write as thunks, as is_one_of takes them. */
extern const char machine_thunks[];

/* Whether a comment starts here. */
bool machine_is_comment(const char *text);

/* The DWARF number of a register, given that or its name. It is -1 if there is none. */
int machine_register_number(const char *text);

/* `instruction` may also be a directive that stands among instructions. */
struct effects machine_decode(const char *instruction, const struct frame_rules *rules);

/* The effects that one line of an asm statement may have. The line need not be understood. */
struct effects machine_guess(const char *text);

#endif

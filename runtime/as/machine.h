/* What the pass over the assembly needs to know of an instruction set. */
#ifndef SHSTK_AS_MACHINE_H
#define SHSTK_AS_MACHINE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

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
};

/* What a function shows of its calling convention, which may be an unusual one. */
struct convention {
  const char *name;
  bool by_gcc;
  register_set saved;      /* anywhere in it */
  register_set overwrites; /* by its own instructions */
  register_set by_callees; /* what the compiler must take its calls to change */
};

/* Where a function pushes its entry, or checks and pops it. */
struct gate {
  bool pushes;
  bool is_rare; /* so it should be small rather than fast */
  unsigned number;
  const struct frame_rules *rules;
  register_set free;
};

extern const struct frame_rules machine_rules_at_entry;

/* The registers that a call may change, that may hold its results, and that hold no argument. */
extern const register_set machine_call_clobbers, machine_results, machine_never_arguments;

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

/* The registers that a function's callers do not expect it to keep. */
register_set machine_may_change(const struct convention *function);

/* Those among them that hold nothing as it starts, and those that hold nothing as it returns. */
register_set machine_free_at_entry(const struct convention *function);
register_set machine_free_at_return(const struct convention *function);

/* Whether a gate can find the return address by these rules. */
bool machine_can_find_slot(const struct frame_rules *rules);

/* Writes a gate. Returns whether it needs a stub: the way to the slow path, which may stand
 * anywhere in the function. */
bool machine_write_gate(FILE *out, const struct gate *gate);
void machine_write_stub(FILE *out, const struct gate *gate);

void machine_write_jump(FILE *out, const char *label);

#endif

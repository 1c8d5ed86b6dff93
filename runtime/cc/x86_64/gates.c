/* The code of the gates. runtime/lib/stacks/soft.h gives the order of their writes, and
 * runtime/lib/arch/x86_64/hooks/hooks.inc has the hooks that they call when they cannot finish. */
#include "runtime/cc/x86_64/gates.h"

#include "runtime/abi/hooks.h"
#include "runtime/cc/x86_64/registers.h"

/* A register that must be saved goes to the far end of the red zone, as a hook's do. */
#define FIRST_SPILL (-128)
/* A gate needs this many registers. One that pops is shorter with one more, if that is dead. */
#define SCRATCH_COUNT 2

#define TRASH 0x5ca1ab1e

/* How a gate gets a register, by what that costs. A store costs more than a load. */
enum way {
  TAKE = 0,
  RELOAD = 1,
  SPILL = 3,
};

struct choice {
  int number;
  enum way way;
};

struct place {
  int base;
  long offset;
};

bool gate_can_find_slot(const struct frame_rules *rules) {
  return rules->base == RSP || rules->base == RBP;
}

static bool is_frameless(const struct frame_rules *rules) {
  return rules->base == RSP && rules->offset == sizeof(uint64_t);
}

/* Returns whether there is one more. */
static bool choose(struct scratch scratch, struct choice choices[SCRATCH_COUNT + 1]) {
  /* An address takes one more byte with each of the last three as its base. */
  static const int preferred[] = {RAX, RBX, RCX, RDX, RSI, RDI, R8, R9,
                                  R10, R11, R14, R15, RBP, R13, R12};
  const struct {
    register_set set;
    enum way way;
  } offers[] = {{scratch.dead, TAKE},
                {scratch.saved & ~scratch.dead, RELOAD},
                {(REGISTER(R10) | REGISTER(R11)) & ~scratch.dead, SPILL}};
  int count = 0;
  ARRAY_FOR_EACH (offer, offers + 0, ARRAY_LENGTH(offers)) {
    ARRAY_FOR_EACH (number, preferred + 0, ARRAY_LENGTH(preferred)) {
      if (offer->set & REGISTER(*number) && count < SCRATCH_COUNT + (offer->way == TAKE))
        choices[count++] = (struct choice){*number, offer->way};
    }
  }
  return count > SCRATCH_COUNT;
}

int gate_cost(bool pushes, struct scratch scratch, const struct frame_rules *rules) {
  struct choice choices[SCRATCH_COUNT + 1];
  bool has_more = choose(scratch, choices);
  return (int)(choices[0].way + choices[1].way) + (pushes ? !is_frameless(rules) : !has_more);
}

/* Where a word of the frame lies as the gate's code runs, given its distance from the CFA. */
static struct place in_frame(const struct gate *gate, long from_cfa) {
  long popped = gate->pops_after * (long)sizeof(uint64_t);
  return (struct place){gate->rules->base, gate->rules->offset + popped + from_cfa};
}

static struct place home_of(const struct gate *gate, const struct choice *choices, int index) {
  if (choices[index].way == RELOAD)
    return in_frame(gate, gate->rules->saved_at[choices[index].number]);
  return (struct place){RSP, FIRST_SPILL + (gate->pops_after + index) * (long)sizeof(uint64_t)};
}

static void save(FILE *out, const struct gate *gate, const struct choice *choices) {
  for (int i = 0; i < SCRATCH_COUNT; i++)
    if (choices[i].way == SPILL)
      fprintf(out, "\tmovq %%%s, %ld(%%rsp)\n", register_name(choices[i].number),
              home_of(gate, choices, i).offset);
}

static void restore(FILE *out, const struct gate *gate, const struct choice *choices) {
  for (int i = 0; i < SCRATCH_COUNT; i++) {
    struct place home = home_of(gate, choices, i);
    if (choices[i].way != TAKE)
      fprintf(out, "\tmovq %ld(%%%s), %%%s\n", home.offset, register_name(home.base),
              register_name(choices[i].number));
  }
}

/* Writes instructions, one to a line. In them A, B and C stand for the registers, R for the return
 * address in its slot, S for the label of the stub, and L for another label of the gate's own. */
static void write_code(FILE *out, const struct gate *gate, const struct choice *choices,
                       const char *code) {
  struct place slot = in_frame(gate, -(long)sizeof(uint64_t));
  for (const char *at = code; *at; at++) {
    if ((at == code || at[-1] == '\n') && *at != 'L')
      putc('\t', out);
    if (*at >= 'A' && *at <= 'C')
      fprintf(out, "%%%s", register_name(choices[*at - 'A'].number));
    else if (*at == 'R')
      fprintf(out, "%ld(%%%s)", slot.offset, register_name(slot.base));
    else if (*at == 'S')
      fprintf(out, ".Lshstk_slow%u", gate->number);
    else if (*at == 'L')
      fprintf(out, ".Lshstk_last%u", gate->number);
    else
      putc(*at, out);
  }
}

#define TEXT(number) #number
#define TEXT_OF(macro) TEXT(macro)

// clang-format off
/* The top is loaded and stored, and not changed in place: the next gate then gets it sooner. */
#define LOAD_OFFSET "movq shstk_soft_offset(%rip), A\n"
#define LOAD_TOP(without)                                                                          \
  LOAD_OFFSET "testq A, A\n"                                                                       \
              "je " without "\n"                                                                   \
              "movq %fs:(A), B\n"

/* The first two tests reach the stub by way of the last, which is taken on "equal" too. A short jump
 * serves for that. The slot's address has no register until the top has moved, so the entry is
 * written before it is compared with the one before. */
#define PUSH(slot_to_register, slot)                                                               \
  LOAD_TOP("L")                                                                                    \
  "testq $" TEXT_OF(SOFT_PAGE_BYTES) " - 1, B\n"                                                   \
  "je L\n"                                                                                         \
  "addq $16, B\n"                                                                                  \
  "movq B, %fs:(A)\n"                                                                              \
  "movq R, A\n"                                                                                    \
  "movq A, -16(B)\n"                                                                               \
  slot_to_register                                                                                 \
  "movq " slot ", -8(B)\n"                                                                         \
  "cmpq " slot ", -24(B)\n"                                                                        \
  "L:\n"                                                                                           \
  "jle S\n"

/* The difference of the two addresses is the 0 that clears the entry. */
#define POP(third, offset_again)                                                                   \
  LOAD_TOP("S")                                                                                    \
  "movq R, " third "\n"                                                                            \
  "subq -16(B), " third "\n"                                                                       \
  "jne S\n"                                                                                        \
  "movq " third ", -8(B)\n"                                                                        \
  offset_again                                                                                     \
  "subq $16, B\n"                                                                                  \
  "movq B, %fs:(A)\n"
// clang-format on

static const char *code_for(const struct gate *gate, bool has_third) {
  if (gate->pushes)
    return is_frameless(gate->rules) ? PUSH("", "%rsp") : PUSH("leaq R, A\n", "A");
  return has_third ? POP("C", "") : POP("A", LOAD_OFFSET);
}

/* The hook learns where the slot is from the nop. That has a fixed length, so it is given as bytes.
 */
static void call_hook(FILE *out, const struct gate *gate) {
  fprintf(out, "\tcall shstk_hook_%s\n\t.byte 0x0f, 0x1f, 0x84, %#x\n\t.long %ld\n",
          gate->pushes ? "enter" : "exit", gate->rules->base == RSP ? SLOT_NOP_SP : SLOT_NOP_FP,
          gate->rules->offset - (long)sizeof(uint64_t));
}

/* A stub makes a call, so every gate takes the red zone and the flags to be dead. */
static void trash(FILE *out, const struct gate *gate) {
  for (int number = 0; number < GENERAL_COUNT; number++)
    if (gate->scratch.dead & REGISTER(number))
      fprintf(out, "\tmovq $%d, %%%s\n", TRASH, register_name(number));
  for (int offset = FIRST_SPILL; offset < 0; offset += 8)
    fprintf(out, "\tmovq $%d, %d(%%rsp)\n", TRASH, offset);
  fprintf(out, "\tcmpq $%d, -8(%%rsp)\n", TRASH - 1 + (int)(gate->number % 3));
}

void gate_write(FILE *out, const struct gate *gate) {
  if (gate->trashes)
    trash(out, gate);
  if (gate->is_rare)
    return call_hook(out, gate);
  struct choice choices[SCRATCH_COUNT + 1];
  bool has_third = choose(gate->scratch, choices);
  save(out, gate, choices);
  write_code(out, gate, choices, code_for(gate, has_third));
  restore(out, gate, choices);
}

void gate_write_end(FILE *out, const struct gate *gate) {
  fprintf(out, ".Lshstk_done%u:\n", gate->number);
}

void gate_open_stub(FILE *out, const struct gate *gate) {
  struct choice choices[SCRATCH_COUNT + 1];
  choose(gate->scratch, choices);
  fprintf(out, ".Lshstk_slow%u:\n", gate->number);
  restore(out, gate, choices);
}

void gate_close_stub(FILE *out, const struct gate *gate) {
  call_hook(out, gate);
  fprintf(out, "\tjmp .Lshstk_done%u\n", gate->number);
}

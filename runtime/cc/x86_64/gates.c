/* The code of the gates. stacks/soft.h gives the order of their writes, and hooks/hooks.inc has the
 * hooks that they call when they cannot do the work. */
#include "runtime/cc/x86_64/gates.h"

#include "runtime/abi/hooks.h"
#include "runtime/cc/x86_64/registers.h"

/* Registers that are not free are kept at the far end of the red zone, as the hooks keep theirs. */
#define FIRST_SPILL (-128)
#define MOST_SCRATCH 3

#define TRASH 0x5ca1ab1e

struct plan {
  FILE *out;
  const char *scratch[MOST_SCRATCH];
  int free_count, count; /* those past the free ones are spilled */
  const char *base;
  long mark; /* from the base: 8 bytes below the return address */
};

static long mark_of(const struct gate *gate) {
  return gate->rules->offset - 16;
}

static bool is_frameless(const struct gate *gate) {
  return gate->rules->base == RSP && mark_of(gate) == -8;
}

bool machine_can_find_slot(const struct frame_rules *rules) {
  return rules->base == RSP || rules->base == RBP;
}

static struct plan plan_gate(FILE *out, const struct gate *gate) {
  static const int preferred[] = {R11, R10, R9, R8, RSI, RDI, RCX, RDX, RAX};
  struct plan plan = {out, .base = register_name(gate->rules->base), .mark = mark_of(gate)};
  const int *end = preferred + sizeof preferred / sizeof *preferred;
  for (const int *each = preferred; each < end && plan.count < MOST_SCRATCH; each++)
    if (gate->free & REGISTER(*each))
      plan.scratch[plan.count++] = register_name(*each);
  plan.free_count = plan.count;
  int needed = gate->pushes && !is_frameless(gate) ? 3 : 2;
  for (const int *each = preferred; plan.count < needed; each++)
    if (!(gate->free & REGISTER(*each)))
      plan.scratch[plan.count++] = register_name(*each);
  return plan;
}

static void spill(const struct plan *plan) {
  for (int i = plan->free_count; i < plan->count; i++)
    fprintf(plan->out, "\tmovq %%%s, %d(%%rsp)\n", plan->scratch[i], FIRST_SPILL + 8 * i);
}

static void reload(const struct plan *plan) {
  for (int i = plan->free_count; i < plan->count; i++)
    fprintf(plan->out, "\tmovq %d(%%rsp), %%%s\n", FIRST_SPILL + 8 * i, plan->scratch[i]);
}

/* Writes instructions, one to a line. In them A, B and C stand for the scratch registers, M for the
 * mark's address, R for the return address, and S for the label of the stub. */
static void write_code(const struct plan *plan, unsigned number, const char *code) {
  for (const char *at = code; *at; at++) {
    if (at == code || at[-1] == '\n')
      putc('\t', plan->out);
    if (*at >= 'A' && *at <= 'C')
      fprintf(plan->out, "%%%s", plan->scratch[*at - 'A']);
    else if (*at == 'M' || *at == 'R')
      fprintf(plan->out, "%ld(%%%s)", plan->mark + (*at == 'R' ? 8 : 0), plan->base);
    else if (*at == 'S')
      fprintf(plan->out, ".Lshstk_slow%u", number);
    else
      putc(*at, plan->out);
  }
}

#define TEXT(number) #number
#define FIELD(offset) TEXT(offset) "(A)"
#define TOP FIELD(SOFT_TOP)
#define LIMIT FIELD(SOFT_LIMIT)
#define SLOT_OFFSET FIELD(SOFT_SLOT_OFFSET)

static const char load_stack[] = "movq shstk_soft_offset(%rip), A\n"
                                 "testq A, A\n"
                                 "je S\n"
                                 "movq %fs:(A), A\n"
                                 "testq A, A\n"
                                 "je S\n"
                                 "movq " TOP ", B\n";

/* The newest entry's mark must be above ours. If it is not, a jump has left entries behind. */
static const char push_in_frame[] = "cmpq " LIMIT ", B\n"
                                    "jbe S\n"
                                    "addq " SLOT_OFFSET ", B\n"
                                    "leaq M, C\n"
                                    "cmpq C, (B)\n"
                                    "jbe S\n"
                                    "subq $8, " TOP "\n"
                                    "movq C, -8(B)\n"
                                    "subq " SLOT_OFFSET ", B\n"
                                    "movq R, A\n"
                                    "movq A, -8(B)\n";

/* With no frame, the stack pointer is 8 above the mark. */
static const char push_with_three[] = "cmpq " LIMIT ", B\n"
                                      "jbe S\n"
                                      "leaq -8(B), C\n"
                                      "addq " SLOT_OFFSET ", B\n"
                                      "cmpq %rsp, (B)\n"
                                      "jb S\n"
                                      "movq C, " TOP "\n"
                                      "leaq M, A\n"
                                      "movq A, -8(B)\n"
                                      "movq R, A\n"
                                      "movq A, (C)\n";

static const char push_with_two[] = "cmpq " LIMIT ", B\n"
                                    "jbe S\n"
                                    "addq " SLOT_OFFSET ", B\n"
                                    "cmpq %rsp, (B)\n"
                                    "jb S\n"
                                    "subq $8, " TOP "\n"
                                    "movq %rsp, -8(B)\n"
                                    "subq $8, -8(B)\n"
                                    "subq " SLOT_OFFSET ", B\n"
                                    "movq R, A\n"
                                    "movq A, -8(B)\n";

static const char pop_with_three[] = "movq R, C\n"
                                     "cmpq C, (B)\n"
                                     "jne S\n"
                                     "movq $-1, (B)\n"
                                     "addq $8, " TOP "\n";

static const char pop_with_two[] = "movq (B), B\n"
                                   "cmpq B, R\n"
                                   "jne S\n"
                                   "movq " TOP ", B\n"
                                   "movq $-1, (B)\n"
                                   "addq $8, " TOP "\n";

/* The hook learns where the mark is from the nop. This has a fixed length, so it is given as bytes.
 */
static void call_hook(FILE *out, const struct gate *gate) {
  fprintf(out, "\tcall shstk_inline_%s\n\t.byte 0x0f, 0x1f, 0x84, %#x\n\t.long %ld\n",
          gate->pushes ? "enter" : "exit", gate->rules->base == RSP ? MARKER_SP : MARKER_FP,
          mark_of(gate));
}

/* The slow path is a call, so every gate takes the red zone and the flags to be free. */
static void trash(FILE *out, const struct gate *gate) {
  for (int number = 0; number < GENERAL_COUNT; number++)
    if (gate->free & REGISTER(number))
      fprintf(out, "\tmovq $%d, %%%s\n", TRASH, register_name(number));
  for (int offset = FIRST_SPILL; offset < 0; offset += 8)
    fprintf(out, "\tmovq $%d, %d(%%rsp)\n", TRASH, offset);
  fprintf(out, "\tcmpq $%d, -8(%%rsp)\n", TRASH - 1 + (int)(gate->number % 3));
}

bool machine_write_gate(FILE *out, const struct gate *gate) {
  if (gate->trashes)
    trash(out, gate);
  if (gate->is_rare) {
    call_hook(out, gate);
    return false;
  }
  struct plan plan = plan_gate(out, gate);
  spill(&plan);
  write_code(&plan, gate->number, load_stack);
  if (gate->pushes && !is_frameless(gate))
    write_code(&plan, gate->number, push_in_frame);
  else if (gate->pushes)
    write_code(&plan, gate->number, plan.count == 3 ? push_with_three : push_with_two);
  else
    write_code(&plan, gate->number, plan.count == 3 ? pop_with_three : pop_with_two);
  reload(&plan);
  fprintf(out, ".Lshstk_done%u:\n", gate->number);
  return true;
}

void machine_write_stub(FILE *out, const struct gate *gate) {
  struct plan plan = plan_gate(out, gate);
  fprintf(out, ".Lshstk_slow%u:\n", gate->number);
  reload(&plan);
  call_hook(out, gate);
  fprintf(out, "\tjmp .Lshstk_done%u\n", gate->number);
}

void machine_write_jump(FILE *out, const char *label) {
  fprintf(out, "\tjmp %s\n", label);
}

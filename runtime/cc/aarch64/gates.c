/* stacks/soft.h gives the order of the gates' writes, and hooks/hooks.inc has the hooks that they
 * call when they cannot do the work. */
#include "runtime/cc/aarch64/gates.h"

#include <sys/param.h>

#include "runtime/abi/hooks.h"
#include "runtime/cc/aarch64/decode.h"

#define SCRATCH_BYTES 16
#define LARGEST_ADDEND 0xfff
#define LARGEST_MARKER 0xfff8

#define TRASH 0x5ca1

static void load_stack(FILE *out, const struct gate *gate, const char *without) {
  fprintf(out,
          "\tadrp x17, shstk_soft_offset\n"
          "\tldr x17, [x17, #:lo12:shstk_soft_offset]\n"
          "\tmrs x16, tpidr_el0\n"
          "\tcbz x17, .Lshstk_%1$s%2$u\n"
          "\tldr x16, [x16, x17]\n"
          "\tcbz x16, .Lshstk_%1$s%2$u\n",
          without, gate->number);
}

/* The hint is XPACLRI, which a processor without pointer authentication ignores. */
static void load_return_address(FILE *out, long slot, bool strips) {
  fprintf(out, "\tldr x30, [sp, #%ld]\n%s", slot, strips ? "\thint #7\n" : "");
}

static void call_hook(FILE *out, const struct gate *gate, long slot) {
  fprintf(out, ".Lshstk_slow%u:\n\tbl shstk_inline_%s\n\tmovk xzr, #%ld\n", gate->number,
          gate->pushes ? "enter" : "exit",
          slot + (gate->keeps_scalable_vectors ? A64_MARKER_SVE : 0));
}

/* The newest entry's slot must not be under the CFA. If it is, a jump has left entries behind. In a
 * huge frame, a lower address stands in for the CFA. */
static void check_order(FILE *out, const struct gate *gate, long cfa) {
  long below = cfa - SHSTK_SOFT_SLOT_BIAS - 1;
  if (below > LARGEST_ADDEND)
    below = MIN(below >> 12, LARGEST_ADDEND) << 12;
  fprintf(out,
          "\tldr x30, [x16, #%d]\n"
          "\tldr x30, [x17, x30]\n"
          "\tsub x30, sp, x30\n"
          "\t%s x30, x30, #%ld\n"
          "\ttbz x30, #63, .Lshstk_slow%u\n",
          SOFT_SLOT_OFFSET, below < 0 ? "sub" : "add", below < 0 ? -below : below, gate->number);
}

/* It leaves x30 as it was, for the function may still read it. */
static void write_push(FILE *out, const struct gate *gate, long slot) {
  _Static_assert(SOFT_LIMIT == SOFT_TOP + 8, "one instruction loads both");
  long depth = -gate->rules->saved_at[LR], mark = slot - SHSTK_SOFT_SLOT_BIAS;
  load_stack(out, gate, "slow");
  fprintf(out,
          "\tldp x17, x30, [x16, #%d]\n"
          "\tsub x30, x30, x17\n"
          "\ttbz x30, #63, .Lshstk_slow%u\n",
          SOFT_TOP, gate->number);
  check_order(out, gate, slot + depth);
  fprintf(out,
          "\tsub x17, x17, #8\n"
          "\tstr x17, [x16, #%d]\n"
          "\tldr x16, [x16, #%d]\n"
          "\t%s x30, sp, #%ld\n"
          "\tstr x30, [x17, x16]\n",
          SOFT_TOP, SOFT_SLOT_OFFSET, mark < 0 ? "sub" : "add", mark < 0 ? -mark : mark);
  load_return_address(out, slot, gate->is_signed);
  fprintf(out, "\tstr x30, [x17]\n\tb .Lshstk_%s%u\n", gate->is_signed ? "reload" : "done",
          gate->number);
  call_hook(out, gate, slot);
  fprintf(out, "\tmovk xzr, #%ld\n.Lshstk_reload%u:\n", MIN(depth, LARGEST_MARKER), gate->number);
  load_return_address(out, slot, false);
}

static void write_pop(FILE *out, const struct gate *gate, long slot) {
  load_stack(out, gate, "done");
  load_return_address(out, slot, gate->is_signed);
  fprintf(out,
          "\tldr x17, [x16, #%1$d]\n"
          "\tldr x17, [x17]\n"
          "\teor x30, x30, x17\n"
          "\tcbnz x30, .Lshstk_slow%2$u\n"
          "\tldr x17, [x16, #%1$d]\n"
          "\tmov x30, #-1\n"
          "\tstr x30, [x17], #8\n"
          "\tstr x17, [x16, #%1$d]\n"
          "\tb .Lshstk_done%2$u\n",
          SOFT_TOP, gate->number);
  call_hook(out, gate, slot);
}

static void move_stack(FILE *out, const struct gate *gate, const char *instruction, long depth) {
  fprintf(out, "\t%s\n", instruction);
  if (gate->rules->base == SP)
    fprintf(out, "\t.cfi_def_cfa_offset %ld\n", gate->rules->offset + depth);
}

void gate_write(FILE *out, const struct gate *gate) {
  if (gate->keeps_scratch)
    move_stack(out, gate, "stp x16, x17, [sp, #-16]!", SCRATCH_BYTES);
  long slot = gate->slot + (gate->keeps_scratch ? SCRATCH_BYTES : 0);
  (gate->pushes ? write_push : write_pop)(out, gate, slot);
  fprintf(out, ".Lshstk_done%u:\n", gate->number);
  if (gate->trashes)
    fprintf(out, "\tmov x16, #%1$d\n\tmov x17, #%1$d\n", TRASH);
  if (gate->keeps_scratch)
    move_stack(out, gate, "ldp x16, x17, [sp], #16", 0);
}

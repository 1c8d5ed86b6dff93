/* stacks/soft.h gives the order of the gates' writes, and hooks/hooks.inc has the hooks that they
 * call when they cannot do the work. */
#include "runtime/cc/aarch64/gates.h"

#include <sys/param.h>

#include "runtime/abi/hooks.h"
#include "runtime/cc/aarch64/decode.h"

#define SCRATCH_BYTES 16
#define LARGEST_ADDEND 0xfff
#define LARGEST_NOP_NUMBER 0xfff8

#define TRASH 0x5ca1

/* Leaves the top's address in x16, and the top in x17. */
static void load_top(FILE *out, const struct gate *gate, const char *without) {
  fprintf(out,
          "\tadrp x17, shstk_soft_offset\n"
          "\tldr x17, [x17, #:lo12:shstk_soft_offset]\n"
          "\tmrs x16, tpidr_el0\n"
          "\tcbz x17, .Lshstk_%s%u\n"
          "\tadd x16, x16, x17\n"
          "\tldr x17, [x16]\n",
          without, gate->number);
}

/* The hint is XPACLRI, which a processor without pointer authentication ignores. */
static void load_return_address(FILE *out, long slot, bool strips) {
  fprintf(out, "\tldr x30, [sp, #%ld]\n%s", slot, strips ? "\thint #7\n" : "");
}

static void call_hook(FILE *out, const struct gate *gate, long slot) {
  fprintf(out, ".Lshstk_slow%u:\n\tbl shstk_hook_%s\n\tmovk xzr, #%ld\n", gate->number,
          gate->pushes ? "enter" : "exit",
          slot + (gate->keeps_scalable_vectors ? A64_SLOT_NOP_SVE : 0));
}

/* The newest entry's slot must not be under the CFA. If it is, a jump has left entries behind. In a
 * huge frame, a lower address stands in for the CFA. */
static void check_order(FILE *out, const struct gate *gate, long cfa) {
  long below = cfa - 2; /* A live entry's word is cfa - 1 at least: see SHSTK_SOFT_SLOT. */
  if (below > LARGEST_ADDEND)
    below = MIN(below >> 12, LARGEST_ADDEND) << 12;
  fprintf(out,
          "\tldur x30, [x17, #-8]\n"
          "\tsub x30, sp, x30\n"
          "\tadd x30, x30, #%ld\n"
          "\ttbz x30, #63, .Lshstk_slow%u\n",
          below, gate->number);
}

/* It leaves x30 as it was, for the function may still read it. */
static void write_push(FILE *out, const struct gate *gate, long slot) {
  long depth = -gate->rules->saved_at[LR];
  load_top(out, gate, "slow");
  fprintf(out, "\tand x30, x17, #%d\n\tcbz x30, .Lshstk_slow%u\n", SOFT_PAGE_BYTES - 1,
          gate->number);
  check_order(out, gate, slot + depth);
  fprintf(out, "\tadd x17, x17, #16\n\tstr x17, [x16]\n\tadd x16, sp, #%ld\n", slot);
  load_return_address(out, slot, gate->is_signed);
  fprintf(out, "\tstp x30, x16, [x17, #-16]\n\tb .Lshstk_%s%u\n",
          gate->is_signed ? "reload" : "done", gate->number);
  call_hook(out, gate, slot);
  fprintf(out, "\tmovk xzr, #%ld\n.Lshstk_reload%u:\n", MIN(depth, LARGEST_NOP_NUMBER),
          gate->number);
  load_return_address(out, slot, false);
}

static void write_pop(FILE *out, const struct gate *gate, long slot) {
  load_top(out, gate, "done");
  load_return_address(out, slot, gate->is_signed);
  fprintf(out,
          "\tldur x17, [x17, #-16]\n"
          "\teor x30, x30, x17\n"
          "\tcbnz x30, .Lshstk_slow%1$u\n"
          "\tldr x17, [x16]\n"
          "\tstp xzr, xzr, [x17, #-16]!\n"
          "\tstr x17, [x16]\n"
          "\tb .Lshstk_done%1$u\n",
          gate->number);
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

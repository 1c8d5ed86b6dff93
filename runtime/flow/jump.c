/* setjmp and longjmp.
 *
 * glibc still fills and follows the jmp_buf, for it has clean-up to do, and checks to make. Its
 * longjmp makes calls that never return, so the shadow stack can only be popped afterwards: it is
 * sent to shstk_jump_landing, which pops and goes on to the true place. */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/arch/x86_64/offsets.h"
#include "runtime/signals/signals.h"
#include "runtime/stacks/soft.h"

/* The start of a jmp_buf. pthread_cleanup_push hands __sigsetjmp no more than this. */
struct __attribute__((may_alias)) buffer {
  uint64_t rbx, other_registers[5], scrambled_rsp, scrambled_rip;
  int mask_was_saved;
  uint32_t tag; /* shows that we filled this buffer; its lowest bit is `segv_blocked` */
  uint64_t mask;
  uint64_t context;   /* with its generation in the top bits */
  uint64_t glibc_ssp; /* written by a glibc built with CET */
  uint64_t ssp;       /* with a hash of the newest call in the top bits */
};

#define ADDRESS_MASK ((UINT64_C(1) << JUMP_ADDRESS_BITS) - 1)

_Static_assert(offsetof(struct buffer, scrambled_rsp) == JUMP_RSP &&
                   offsetof(struct buffer, scrambled_rip) == JUMP_RIP &&
                   offsetof(struct buffer, context) == JUMP_CONTEXT &&
                   offsetof(struct buffer, ssp) == JUMP_SSP,
               "offsets.h");
_Static_assert(offsetof(struct buffer, mask) == offsetof(struct __jmp_buf_tag, __saved_mask),
               "glibc's layout");

typedef void jump_function(void *buffer, int value);

/* In jump_entry.S. */
struct place {
  uintptr_t sp, pc;
};
struct place shstk_jump_sample(jmp_buf buffer);
void shstk_jump_landing(void);

uint64_t shstk_jump_guard;
static bool understood;

static uint64_t scramble(uint64_t address) {
  address ^= shstk_jump_guard;
  return address << JUMP_ROTATION | address >> (64 - JUMP_ROTATION);
}

static uint64_t unscramble(uint64_t word) {
  return (word >> JUMP_ROTATION | word << (64 - JUMP_ROTATION)) ^ shstk_jump_guard;
}

void shstk_jumps_start(void) {
  jmp_buf sample;
  struct place place = shstk_jump_sample(sample);
  const struct buffer *buffer = (const struct buffer *)sample;
  shstk_jump_guard = unscramble(buffer->scrambled_rsp) ^ place.sp;
  understood = unscramble(buffer->scrambled_rip) == place.pc;
}

bool shstk_jumps_understood(void) {
  return understood;
}

static uint32_t tag_for(const struct buffer *buffer, uintptr_t sp) {
  return (uint32_t)(((sp * ODD_MIXER ^ buffer->context) + buffer->ssp) * ODD_MIXER >> 32) & ~1U;
}

static uint64_t context_word(const struct context *context) {
  return (uintptr_t)context | (uint64_t)context->generation << JUMP_ADDRESS_BITS;
}

/* It is the same after a jump as at the setjmp, unless the caller of that has returned meanwhile.
 */
static uint64_t hash_of_newest_call(const struct shstk_soft_stack *soft, uintptr_t ssp) {
  uint64_t call = 0;
  if (ssp % PAGE_BYTES != 0)
    call = *(const uint64_t *)ssp;
  else if (!ssp && soft && soft->top < soft->base)
    call = *soft->top + (uint64_t)(soft->base - soft->top);
  return call * ODD_MIXER & ~ADDRESS_MASK;
}

/* Called before glibc's setjmp, with the stack pointers that its caller will have. */
void shstk_jump_mark(struct buffer *buffer, uintptr_t sp, uintptr_t ssp) {
  buffer->context = context_word(current_context());
  buffer->ssp = ssp | hash_of_newest_call(shstk_soft_current, ssp);
  buffer->tag = tag_for(buffer, sp) | shstk_self.segv_blocked;
}

static bool is_ours(const struct buffer *buffer) {
  return (buffer->tag & ~1U) == tag_for(buffer, unscramble(buffer->scrambled_rsp));
}

/* A buffer that is not ours, or that the program has edited, is taken to stay in this context. */
static struct destination read_destination(const struct buffer *buffer) {
  struct destination to = {current_context(), unscramble(buffer->scrambled_rsp),
                           unscramble(buffer->scrambled_rip), 0};
  if (!is_ours(buffer))
    return to;
  if (buffer->mask_was_saved)
    shstk_self.segv_blocked = buffer->tag & 1;
  struct context *context = (struct context *)(buffer->context & ADDRESS_MASK);
  if (context_word(context) == buffer->context) {
    to.context = context;
    to.ssp = buffer->ssp & ADDRESS_MASK;
  }
  return to;
}

static bool leads_nowhere(const struct buffer *buffer, const struct destination *to) {
  if (is_ours(buffer) && to->pc <= ADDRESS_MASK)
    return false;
  return !shstk_readable(to->pc) || !(shstk_readable(to->sp) || shstk_readable(to->sp - 1));
}

/* The jump could only crash, and would take the stack pointer with it. Readers know this stop by
 * the function's name, which is exported so that it outlives stripping. */
EXPORTED _Noreturn __attribute__((noinline)) void
_shstk_debug_refuse_jump(const struct buffer *buffer) {
  struct message message = {0};
  shstk_message_add(&message, "shstk: longjmp would go nowhere: the jmp_buf at ");
  shstk_message_add_address(&message, (uintptr_t)buffer);
  shstk_message_add(&message, " was overwritten, or never set\n"
                              "shstk: run shstk-bt on the core for the true call chain\n");
  shstk_write_text(STDERR_FILENO, message.text);
  abort();
}

/* A program that jumps to a call that has returned has put that call's frame back itself. */
static void check_lineage(const struct buffer *buffer, const struct context *context,
                          uintptr_t ssp) {
  if ((buffer->ssp & ~ADDRESS_MASK) != hash_of_newest_call(context->soft, ssp))
    shstk_context_reshuffled();
}

/* A static glibc built with CET pops to the pointer that it saved, whoever enabled. It faults if
 * the shadow stack has been turned on or off since. */
static void keep_glibc_from_popping(struct buffer *buffer, uintptr_t ssp) {
  if (!shstk_process.glibc_leads)
    buffer->glibc_ssp = ssp;
}

struct jump {
  struct destination to;
  struct buffer *buffer;
  int value;
  jump_function *real;
};

static void jump_through_landing(void *argument) {
  const struct jump *jump = argument;
  struct buffer *buffer = jump->buffer;
  check_lineage(buffer, jump->to.context, jump->to.ssp);
  /* The landing reads the program's buffer: by then, this frame is below the stack pointer. */
  buffer->context = context_word(jump->to.context);
  buffer->ssp = jump->to.ssp | (buffer->ssp & ~ADDRESS_MASK);
  buffer->tag = tag_for(buffer, jump->to.sp) | shstk_self.segv_blocked;

  jmp_buf whole = {0};
  struct buffer *detour = memcpy(whole, buffer, sizeof *buffer);
  detour->rbx = (uintptr_t)buffer;
  keep_glibc_from_popping(detour, read_ssp());
  detour->scrambled_rip = scramble((uintptr_t)shstk_jump_landing);
  jump->real(whole, jump->value);
}

/* Called before glibc's longjmp, `real`, with its caller's shadow stack pointer. Returns if `real`
 * can be left to do the rest. */
void shstk_jump_prepare(struct buffer *buffer, int value, jump_function *real, uintptr_t ssp) {
  if (!understood)
    return;
  struct jump jump = {read_destination(buffer), buffer, value, real};
  if ((ssp || shstk_soft_current) && leads_nowhere(buffer, &jump.to)) {
    if (shstk_process.unchecked)
      return;
    _shstk_debug_refuse_jump(buffer);
  }
  shstk_self.refused_at = 0;
  shstk_signal_stack_take_back(NULL);
  /* A jump into a frame that has returned is for __longjmp_chk to catch, from where it was made. */
  bool has_returned =
      jump.to.ssp < ssp && jump.to.ssp && region_holds(shstk_self.region, jump.to.ssp);
  bool in_mid_switch = shstk_soft_current == &shstk_soft_idle;
  if (jump.to.context != current_context() || in_mid_switch ||
      (we_lead_hardware() && !has_returned))
    shstk_transfer(&jump.to, jump_through_landing, &jump);
  shstk_soft_jump(jump.to.context->soft, jump.to.sp);
  keep_glibc_from_popping(buffer, ssp);
  if (has_returned)
    shstk_context_reshuffled();
  else if (!ssp)
    check_lineage(buffer, jump.to.context, 0);
}

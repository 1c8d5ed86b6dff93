/* setjmp and longjmp.
 *
 * glibc still fills and follows the jmp_buf, for it has clean-up to do, and checks to make. Its
 * longjmp makes calls that never return, so the shadow stack can only be popped afterwards: it is
 * sent to shstk_jump_landing, which pops and goes on to the true place. */
#include <setjmp.h>
#include <string.h>

#include "runtime/flow/flow.h"
#include "runtime/offsets.h"
#include "runtime/soft/soft.h"

/* The start of a jmp_buf. pthread_cleanup_push hands __sigsetjmp no more than this. */
struct __attribute__((may_alias)) buffer {
  uint64_t rbx, other_registers[5], scrambled_rsp, scrambled_rip;
  int mask_was_saved;
  uint32_t tag; /* shows that we filled this buffer; its lowest bit is `segv_blocked` */
  uint64_t mask;
  uint64_t context;   /* with its generation in the top bits */
  uint64_t glibc_ssp; /* written by a glibc built with CET */
  uint64_t ssp;
};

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
  const uint64_t odd_mixer = 0x9e3779b97f4a7c15;
  return (uint32_t)(((sp * odd_mixer ^ buffer->context) + buffer->ssp) * odd_mixer >> 32) & ~1U;
}

static uint64_t context_word(const struct context *context) {
  return (uintptr_t)context | (uint64_t)context->generation << JUMP_CONTEXT_BITS;
}

/* Called before glibc's setjmp, with the stack pointers that its caller will have. */
void shstk_jump_mark(struct buffer *buffer, uintptr_t sp, uintptr_t ssp) {
  buffer->context = context_word(current_context());
  buffer->ssp = ssp;
  buffer->tag = tag_for(buffer, sp) | shstk_self.segv_blocked;
}

/* A buffer that is not ours, or that the program has edited, is taken to stay in this context. */
static struct destination read_destination(const struct buffer *buffer) {
  struct destination to = {current_context(), unscramble(buffer->scrambled_rsp), 0};
  if ((buffer->tag & ~1U) != tag_for(buffer, to.sp))
    return to;
  if (buffer->mask_was_saved)
    shstk_self.segv_blocked = buffer->tag & 1;
  struct context *context =
      (struct context *)(buffer->context & ((UINT64_C(1) << JUMP_CONTEXT_BITS) - 1));
  if (context_word(context) == buffer->context) {
    to.context = context;
    to.ssp = buffer->ssp;
  }
  return to;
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
  /* The landing reads the program's buffer: by then, this frame is below the stack pointer. */
  buffer->context = context_word(jump->to.context);
  buffer->ssp = jump->to.ssp;
  buffer->tag = tag_for(buffer, jump->to.sp) | shstk_self.segv_blocked;

  jmp_buf whole = {0};
  struct buffer *detour = memcpy(whole, buffer, sizeof *buffer);
  detour->rbx = (uintptr_t)buffer;
  detour->scrambled_rip = scramble((uintptr_t)shstk_jump_landing);
  jump->real(whole, jump->value);
}

/* Called before glibc's longjmp, `real`, with its caller's shadow stack pointer. Returns if `real`
 * can be left to do the rest. */
void shstk_jump_prepare(struct buffer *buffer, int value, jump_function *real, uintptr_t ssp) {
  if (!understood)
    return;
  struct jump jump = {read_destination(buffer), buffer, value, real};
  /* A jump into a frame that has returned is for __longjmp_chk to catch, from where it was made. */
  bool has_returned =
      jump.to.ssp < ssp && jump.to.ssp && region_holds(shstk_self.region, jump.to.ssp);
  bool in_mid_switch = shstk_soft_current == &shstk_soft_idle;
  if (jump.to.context != current_context() || in_mid_switch ||
      (we_lead_hardware() && !has_returned))
    shstk_transfer(&jump.to, jump_through_landing, &jump);
  shstk_soft_jump(jump.to.context->soft, jump.to.sp);
}

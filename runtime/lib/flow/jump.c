/* setjmp and longjmp.
 *
 * libc still fills and follows the jmp_buf, for it has clean-up to do, and checks to make. Its
 * longjmp makes calls that never return, so the shadow stack can only be popped afterwards: it is
 * sent to a landing, which pops and goes on to the true place.
 *
 * We keep three things in the buffer:
 *
 *   tag        shows that we filled it; its lowest bit is `segv_blocked`
 *   context    with its generation in the top bits
 *   shadow_sp  with a hash of the newest call in the top bits */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/flow/flow.h"
#include "runtime/lib/signals/signals.h"
#include "runtime/lib/stacks/overflow_timer.h"
#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/sys/message.h"
#include "runtime/lib/unwind/calls.h"

#define CALLERS_TO_COMPARE 16
#define ADDRESS_MASK ((UINT64_C(1) << ARCH_ADDRESS_BITS) - 1)

_Static_assert(offsetof(struct context, soft) == 0, "the landing finds it through `context`");

static uint32_t tag_for(const struct arch_jump_buffer *buffer, uintptr_t sp) {
  return (uint32_t)((((sp ^ THIS_RUNTIME) * ODD_MIXER ^ buffer->context) + buffer->shadow_sp) *
                        ODD_MIXER >>
                    32) &
         ~1U;
}

static uint64_t context_word(const struct context *context) {
  return (uintptr_t)context | (uint64_t)context->generation << ARCH_ADDRESS_BITS;
}

/* The hash is the same after a jump as at the setjmp, unless setjmp's caller has returned since. */
static uint64_t hash_of_newest_call(const struct soft_stack *soft, uintptr_t shadow_sp) {
  uint64_t call = 0;
  if (shadow_sp % PAGE_BYTES != 0)
    call = *(const uint64_t *)shadow_sp;
  const soft_entry *newest = !shadow_sp && soft ? soft_newest(soft, soft_top(soft)) : NULL;
  if (newest)
    call = newest->return_address + (uint64_t)(newest - soft->shared.first);
  return call * ODD_MIXER & ~ADDRESS_MASK;
}

void shstk_jump_save(struct arch_jump_buffer *buffer, uintptr_t sp, uintptr_t shadow_sp) {
  buffer->context = context_word(current_context());
  buffer->shadow_sp = shadow_sp | hash_of_newest_call(soft_current(), shadow_sp);
  buffer->tag = tag_for(buffer, sp) | shstk_self.segv_blocked;
  overflow_timer_start_if_filling(shadow_sp);
}

static bool is_ours(const struct arch_jump_buffer *buffer) {
  return (buffer->tag & ~1U) == tag_for(buffer, arch_jump_sp(buffer));
}

/* A buffer that is not ours, or that the program has edited, is taken to stay in this context. */
static struct destination read_destination(const struct arch_jump_buffer *buffer) {
  struct destination to = {current_context(), arch_jump_sp(buffer), arch_jump_pc(buffer), 0};
  if (!is_ours(buffer))
    return to;
  if (LIBC_ALLOWS_HARDWARE && buffer->mask_was_saved)
    shstk_self.segv_blocked = buffer->tag & 1;
  struct context *context = (struct context *)(buffer->context & ADDRESS_MASK);
  if (context_word(context) == buffer->context) {
    to.context = context;
    to.shadow_sp = buffer->shadow_sp & ADDRESS_MASK;
  }
  return to;
}

static bool is_corrupt(const struct arch_jump_buffer *buffer, const struct destination *to) {
  if ((is_ours(buffer) && to->pc <= ADDRESS_MASK) || !shstk_can_probe())
    return false;
  return !shstk_readable(to->pc) || !(shstk_readable(to->sp) || shstk_readable(to->sp - 1));
}

/* The jump could only crash, and would take the stack pointer with it. Readers know this stop by
 * the function's name, which is exported so that it outlives stripping. */
EXPORTED _Noreturn __attribute__((noinline)) void
_shstk_debug_refuse_jump(const struct arch_jump_buffer *buffer) {
  struct message message = {0};
  shstk_message_format(
      &message,
      "shstk: longjmp would go nowhere: the jmp_buf at %#lx was overwritten, or never set\n"
      "shstk: run shstk-bt on the core for the true call chain\n",
      (uintptr_t)buffer);
  shstk_write_text(STDERR_FILENO, message.text);
  abort();
}

/* Whether the newest calls' slots hold other return addresses than their entries. */
static bool has_other_callers(const struct soft_stack *soft) {
  const soft_entry *top = soft_top(soft);
  FOR_EACH_SOFT_ENTRY (entry, soft, top) {
    uintptr_t slot = soft_slot(entry);
    if (top - entry > CALLERS_TO_COMPARE || slot < soft->home_low || slot >= soft->home_high)
      break;
    uintptr_t found = arch_strip(*(const uintptr_t *)slot);
    if (found != entry->return_address)
      return shstk_is_return_address(found);
  }
  return false;
}

/* A program that jumps to a call that has returned has put that call's frame back itself. */
static void note_if_call_returned(const struct arch_jump_buffer *buffer,
                                  const struct context *context, uintptr_t shadow_sp) {
  if ((buffer->shadow_sp & ~ADDRESS_MASK) != hash_of_newest_call(context->soft, shadow_sp) ||
      (context->soft && has_other_callers(context->soft)))
    shstk_context_reshuffled();
}

/* A static glibc with shadow stack code pops to the pointer in the buffer, even if it did not
 * enable the shadow stack itself. That faults if the shadow stack has been turned on or off since.
 */
static void keep_glibc_from_popping(struct arch_jump_buffer *buffer, uintptr_t shadow_sp) {
  if (!shstk_process.enabled_by_glibc)
    arch_jump_set_libc_shadow_sp(buffer, shadow_sp);
}

struct jump {
  struct destination to;
  struct arch_jump_buffer *buffer;
  int value;
  jump_function *real;
};

static void jump_through_landing(void *argument) {
  const struct jump *jump = argument;
  struct arch_jump_buffer *buffer = jump->buffer;
  note_if_call_returned(buffer, jump->to.context, jump->to.shadow_sp);
  /* The landing reads the program's buffer: by then, this frame is below the stack pointer. */
  buffer->context = context_word(jump->to.context);
  buffer->shadow_sp = jump->to.shadow_sp | (buffer->shadow_sp & ~ADDRESS_MASK);
  buffer->tag = tag_for(buffer, jump->to.sp) | shstk_self.segv_blocked;

  jmp_buf whole = {0};
  struct arch_jump_buffer *diverted = memcpy(whole, buffer, sizeof *buffer);
  keep_glibc_from_popping(diverted, arch_shadow_sp());
  arch_jump_divert(diverted, buffer);
  jump->real(whole, jump->value);
}

void shstk_jump_prepare(struct arch_jump_buffer *buffer, int value, jump_function *real,
                        uintptr_t shadow_sp) {
  if (!shstk_process.knows_jump_buffer)
    return;
  struct jump jump = {read_destination(buffer), buffer, value, real};
  if ((shadow_sp || shstk_soft_stack) && is_corrupt(buffer, &jump.to)) {
    if (shstk_process.unchecked)
      return;
    _shstk_debug_refuse_jump(buffer);
  }
  shstk_self.handled_fault_sp = 0;
  if (shstk_self.replaced.ss_size)
    shstk_alternate_stack_restore(NULL);
  /* A jump into a frame that has returned is for __longjmp_chk to catch, from where it was made. */
  bool has_returned = jump.to.shadow_sp < shadow_sp && jump.to.shadow_sp &&
                      region_holds(shstk_self.region, jump.to.shadow_sp);
  bool in_mid_switch = shstk_soft_stack == &shstk_soft_idle;
  if (jump.to.context != current_context() || in_mid_switch ||
      (runtime_manages_hardware() && !has_returned))
    shstk_transfer(&jump.to, jump_through_landing, &jump);
  shstk_soft_jump(jump.to.context->soft, jump.to.sp);
  keep_glibc_from_popping(buffer, shadow_sp);
  if (has_returned)
    shstk_context_reshuffled();
  else if (!shadow_sp)
    note_if_call_returned(buffer, jump.to.context, 0);
}

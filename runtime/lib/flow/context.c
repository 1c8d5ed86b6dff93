/* The ucontext functions, with shadow stacks for each context. The architecture saves and loads the
 * registers. */
#include <stdlib.h>
#include <string.h>

#include "runtime/lib/flow/flow.h"
#include "runtime/lib/signals/signals.h"
#include "runtime/lib/stacks/soft.h"

/* Extra room on a shadow stack, for handlers on an alternate stack. */
#define HANDLER_BYTES PAGE_BYTES

/* What we keep in the spare bytes of a ucontext_t. */
struct __attribute__((may_alias)) saved {
  struct context *context; /* null until a new context first runs */
  uint64_t generation;
  uintptr_t shadow_sp;
  uintptr_t low, high;
  uint64_t tag; /* shows that we wrote this; the kernel leaves a handler's as it finds them */
};
_Static_assert(sizeof(struct saved) <= ARCH_CONTEXT_SPARE_BYTES, "it must fit");

static uint64_t tag_for(const ucontext_t *registers) {
  const struct saved *saved = arch_context_spare(registers);
  return ~((uintptr_t)saved->context ^ saved->shadow_sp ^ saved->low ^ THIS_RUNTIME ^
           arch_frame_of(registers).sp << 16);
}

static void store(ucontext_t *registers, struct saved values) {
  struct saved *saved = arch_context_spare(registers);
  *saved = values;
  saved->tag = tag_for(registers);
}

void shstk_context_made(ucontext_t *registers) {
  uintptr_t low = (uintptr_t)registers->uc_stack.ss_sp;
  store(registers, (struct saved){.low = low, .high = low + registers->uc_stack.ss_size});
}

/* A shadow stack that was left in good order is used again, by popping all of it. */
static bool provide_shadow_stack(struct context *context) {
  if (context->region && (context->saved_shadow_sp || context == current_context()))
    return true;
  shstk_region_unmap(context->region);
  context->region = shstk_region_map(context->high - context->low + HANDLER_BYTES);
  context->saved_shadow_sp = region_end(context->region);
  return context->region != 0;
}

/* Where there is no memory for a context or its shadow stack, the switch is like one that the
 * program makes by its own means. */
static void find_destination(const ucontext_t *registers, struct destination *to) {
  const struct saved *saved = arch_context_spare(registers);
  struct arch_frame frame = arch_frame_of(registers);
  *to = (struct destination){current_context(), frame.sp, frame.pc, 0};
  if (saved->tag != tag_for(registers))
    return;
  if (saved->context && saved->context->generation == saved->generation) {
    to->context = saved->context;
    to->shadow_sp = saved->shadow_sp;
    return;
  }
  /* The context is new. Or else the program has copied its stack away and back, and another context
   * has run there in between, in which case its entries are lost. */
  struct context *context = shstk_context_open(saved->low, saved->high);
  if (!context)
    return;
  to->context = context;
  if (saved->context && context->soft)
    soft_note_reshuffle(context->soft);
  if (!saved->context && runtime_manages_hardware() && provide_shadow_stack(context))
    to->shadow_sp = region_end(context->region);
}

struct arrival {
  struct destination to;
  const ucontext_t *registers;
  struct context *finished;
};

static void arrive(void *argument) {
  const struct arrival *arrival = argument;
  if (arrival->finished && arrival->finished != arrival->to.context)
    shstk_context_close(arrival->finished);
  shstk_arch_load_context(arrival->registers, &arrival->to.context->soft, arrival->to.shadow_sp);
}

static _Noreturn void resume(const ucontext_t *registers, struct context *finished) {
  struct arrival arrival = {.registers = registers, .finished = finished};
  find_destination(registers, &arrival.to);
  if (arrival.to.context == current_context())
    shstk_context_reshuffled();
  shstk_alternate_stack_restore(NULL);
  shstk_transfer(&arrival.to, arrive, &arrival);
}

int shstk_context_swap(ucontext_t *from, const ucontext_t *to, uintptr_t shadow_sp) {
  if (from) {
    struct context *context = current_context();
    store(from,
          (struct saved){context, context->generation, shadow_sp, context->low, context->high, 0});
  }
  uint64_t before = shstk_mask_exchange(to ? &to->uc_sigmask : NULL);
  if (from)
    memcpy(&from->uc_sigmask, &before, sizeof before);
  if (to)
    resume(to, NULL);
  return 0;
}

_Noreturn void shstk_context_finish(const ucontext_t *successor) {
  if (!successor)
    exit(EXIT_SUCCESS);
  struct context *context = current_context();
  bool ours = stack_holds(context->low, context->high - context->low, ARCH_CALLER_SP());
  shstk_mask_exchange(&successor->uc_sigmask);
  resume(successor, ours ? context : NULL);
}

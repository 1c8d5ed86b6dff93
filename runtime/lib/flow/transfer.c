/* What jumps and context switches have in common: leaving one place for another. */
#include "runtime/lib/fault/fault.h"
#include "runtime/lib/flow/flow.h"
#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/trace/hardware.h"

/* A destination that was saved before the shadow stack was on has no pointer, so unwinding must
 * find one. That fails on a stack that the program switched to by itself, and the next return
 * faults. */
static uintptr_t pointer_in_this_context(const struct destination *to) {
  if (to->shadow_sp >= arch_shadow_sp() && region_holds(shstk_region_current(), to->shadow_sp))
    return to->shadow_sp;
  return shstk_hardware_pointer_for(to->sp);
}

/* Returns where the destination's shadow stack was left, or 0 if the thread goes on without. */
static uintptr_t enter_other_context(struct context *from, struct destination *to) {
  struct context *target = to->context;
  uintptr_t saved_shadow_sp = target->saved_shadow_sp;
  if (runtime_manages_hardware()) {
    if (saved_shadow_sp && region_holds(target->region, to->shadow_sp)) {
      from->region = shstk_region_current();
      shstk_self.region = target->region;
    } else {
      /* The context has run without a shadow stack, so its returns could only fault. */
      shstk_hardware_switch_off(SHSTK_OFF_CONTEXT, to->pc);
    }
  }
  if (shstk_self.sharers.exist)
    shstk_soft_detach(target);
  target->saved_shadow_sp = 0;
  target->running = true;
  from->running = false;
  shstk_self.context = target;
  shstk_thread_publish();
  return runtime_manages_hardware() ? saved_shadow_sp : 0;
}

void shstk_context_reshuffled(void) {
  shstk_self.reshuffled = true;
  if (current_context()->soft)
    soft_note_reshuffle(current_context()->soft);
}

void shstk_transfer(struct destination *to, void (*land)(void *), void *argument) {
  struct context *from = current_context();
  uintptr_t saved_shadow_sp = 0;
  shstk_soft_switch(&shstk_soft_idle);
  if (to->context != from)
    saved_shadow_sp = enter_other_context(from, to);
  else if (runtime_manages_hardware())
    to->shadow_sp = pointer_in_this_context(to);
  if (!runtime_manages_hardware())
    to->shadow_sp = 0;
  shstk_soft_jump(to->context->soft, to->sp);
  shstk_arch_switch_and_call(saved_shadow_sp, &from->saved_shadow_sp, land, argument);
}

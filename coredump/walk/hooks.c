#include "coredump/walk/hooks.h"

enum {
  MAX_HOOK_DEPTH = 24, // of the calls that a hook's slow path makes
};

static enum hook hook_at(const struct site *site) {
  return module_hook_at(site->module, site->pc - !site->exact);
}

bool hooks_are_aborting(struct engine *engine, const struct site *site) {
  return site->exact && hook_at(site) == HOOK_EXIT &&
         CODE_ASK(&engine->modules, follows_system_call, site->pc);
}

// A hook does not follow the ABI: it keeps every register, and has a rule for each that it changes.
static void keep_untouched(const struct arch *arch, const struct registers *stopped,
                           struct registers *caller) {
  uint64_t scratch = ~(arch->lost_in_hook_abort | arch->abi.callee_saved);
  for (unsigned number = 0; number < arch->abi.count; number++)
    if (register_known(stopped, number) && !register_known(caller, number) &&
        (scratch & REGISTER_BIT(number)))
      register_set(caller, number, stopped->value[number]);
}

void hooks_leave(struct engine *engine, struct frame *frame) {
  struct site *site = frame->site;
  struct step step = {.caller = frame_registers(frame)};
  for (int depth = 0; depth < MAX_HOOK_DEPTH; depth++) {
    struct registers registers = step.caller;
    if (!step_by_rules(engine, site, &registers, &step) || site->rules.signal_frame ||
        !modules_hold_code(&engine->modules, step.found))
      return;
    if (hooks_are_aborting(engine, site))
      keep_untouched(engine->target->arch, &registers, &step.caller);
    bool leaving = hook_at(site) != HOOK_NONE;
    site = sites_get(&engine->sites, step.found, false);
    if (leaving && hook_at(site) == HOOK_NONE) {
      frame->site = site;
      frame->in_hook = true;
      frame_set_registers(engine, frame, &step.caller);
      return;
    }
  }
}

bool hooks_stopped_registers(struct engine *engine, const struct trace *trace, size_t index,
                             struct registers *registers) {
  *registers = index ? frame_registers(&trace->frames.items[index - 1]) : trace->thread->registers;
  return index == 0 || step_over_signal(engine, registers, registers);
}

bool hooks_called_with_no_frame(const struct frame *frame) {
  return frame->in_hook && frame->cfa == frame_sp(frame) + site_arch(frame->site)->pushed_by_call;
}

bool hooks_await_entry(const struct frame *frame) {
  return (frame->in_hook || frame->site->exact) && site_facts(frame->site)->awaits_entry;
}

#include "coredump/source/refusal.h"

#include "symbolize/base/signal_names.h"

#include <signal.h>

static bool faulted_with(const struct engine *engine, const struct trace *trace, int code) {
  const struct crash_signal *signal = &engine->target->signal;
  return trace->crashed && signal->number == SIGSEGV && signal->has_code && signal->code == code;
}

// A processor may find that a return's target is not canonical before it compares it with the
// shadow stack. That is a general-protection fault, which Linux reports as SI_KERNEL.
static bool is_protection_fault(const struct engine *engine, const struct trace *trace) {
  return trace->shadow.kind == SHSTK_SHADOW_HARDWARE && faulted_with(engine, trace, SI_KERNEL);
}

bool refusal_is_possible(const struct engine *engine, const struct trace *trace) {
  return trace->shadow.refused_slot || faulted_with(engine, trace, SEGV_CPERR) ||
         is_protection_fault(engine, trace);
}

// Fills in the slot and the CFA. False unless it can also tell where the return would have gone.
static bool locate_return(struct engine *engine, const struct trace *trace,
                          struct refused_return *refused, uint64_t *found) {
  struct target *target = engine->target;
  const struct frame *top = trace->frames.items;
  uint64_t depth = site_slot_depth(target->arch, top->site);
  if (trace->shadow.refused_slot) {
    refused->slot = trace->shadow.refused_slot;
    refused->cfa = refused->slot + depth;
    return target_read_return_address(target, refused->slot, found);
  }
  refused->cfa = frame_sp(top) + target->arch->pushed_by_call;
  refused->slot = depth ? refused->cfa - depth : 0;
  struct registers registers = frame_registers(top);
  return target_read_pending_return(target, &registers, found);
}

void refusal_find(struct engine *engine, struct trace *trace) {
  const struct frame *top = trace->frames.items;
  if (!refusal_is_possible(engine, trace))
    return;
  struct refused_return refused = {.cause = SHSTK_REFUSAL_OVERWRITTEN};
  uint64_t found;
  if (locate_return(engine, trace, &refused, &found))
    refused.found = sites_get(&engine->sites, found, !sites_could_return_to(&engine->sites, found));
  if (trace->frames.count > 1 && top[1].source == SHSTK_SOURCE_SHADOW && !top[1].gap_before)
    refused.expected = top[1].site;

  enum answer is_return =
      trace->shadow.refused_slot ? ANSWER_YES : code_is_return(&engine->modules, top->site->pc);
  bool has_both = refused.expected && refused.found;
  if (is_return == ANSWER_NO || (has_both && refused.found->pc == refused.expected->pc))
    return;
  if (!is_protection_fault(engine, trace) || (is_return == ANSWER_YES && has_both))
    trace->refused = refused;
}

static bool is_returning(struct engine *engine, const struct trace *trace, size_t index) {
  const struct frame *frame = &trace->frames.items[index];
  if (index == 0 && trace->refused.cause)
    return true;
  if (index > 0 && index < PROTECTOR_DEPTH && site_is_protector_failure(frame[-1].site))
    return !frame->gap_before;
  // A handler may have been running on top of the refused return.
  return frame_is_damaged(frame) &&
         (frame->in_hook ||
          (frame->site->exact && code_is_return(&engine->modules, frame->site->pc) == ANSWER_YES));
}

void refusal_name_returning_functions(struct engine *engine, struct trace *trace) {
  for (size_t i = 0; i < trace->frames.count; i++)
    if (is_returning(engine, trace, i))
      trace->frames.items[i].site = site_in_epilogue(trace->frames.items[i].site);
}

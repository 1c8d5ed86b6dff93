#include "coredump/source/refusal.h"

#include "common/signal_names.h"
#include "coredump/walk/step.h"

#include <signal.h>

static bool faulted_with(const struct engine *engine, const struct trace *trace, int number,
                         int code) {
  const struct crash_signal *signal = &engine->target->signal;
  return trace->crashed && signal->number == number && signal->has_code && signal->code == code;
}

// A processor may find that a return's target is not canonical before it compares it with the
// shadow stack. That is a general-protection fault, which Linux reports as SI_KERNEL.
static bool is_protection_fault(const struct engine *engine, const struct trace *trace) {
  return trace->shadow.kind == SHSTK_SHADOW_HARDWARE &&
         faulted_with(engine, trace, SIGSEGV, SI_KERNEL);
}

// Where return addresses are signed, a wrong one may fault as it is authenticated, at or just
// before the return. That needs no shadow stack.
static bool may_be_signature_fault(const struct engine *engine, const struct trace *trace) {
  return engine->target->arch->signature_bits && faulted_with(engine, trace, SIGILL, ILL_ILLOPN);
}

bool refusal_is_possible(const struct engine *engine, const struct trace *trace) {
  return trace->shadow.refused_slot || faulted_with(engine, trace, SIGSEGV, SEGV_CPERR) ||
         is_protection_fault(engine, trace) || may_be_signature_fault(engine, trace);
}

static bool failed_authentication(struct engine *engine, const struct trace *trace) {
  return may_be_signature_fault(engine, trace) &&
         code_checks_signature(&engine->modules, trace->frames.items->site->pc);
}

// A shadow stack also refuses a true return address, once a jump has left dead entries on it. The
// call before such an address leads to the returning function.
bool refusal_rules_out(struct engine *engine, const struct trace *trace, struct site *caller) {
  struct site *top = trace->frames.items->site;
  return failed_authentication(engine, trace) ||
         (faulted_with(engine, trace, SIGSEGV, SEGV_CPERR) && site_is_at_return(top) &&
          callers_link_quickly(caller, top) == LINK_NONE);
}

// Fills in the slot and the CFA. False unless it can also tell where the return would have gone.
static bool locate_return(struct engine *engine, const struct trace *trace,
                          struct refused_return *refused, uint64_t *found) {
  struct target *target = engine->target;
  const struct frame *top = trace->frames.items;
  if (trace->shadow.refused_slot) {
    refused->slot = trace->shadow.refused_slot;
    refused->cfa = refused->slot + site_slot_depth(target->arch, top->site);
    return target_read_word(target, refused->slot, found);
  }
  struct registers registers = frame_registers(top);
  struct step step = {.cfa = frame_sp(top) + target->arch->pushed_by_call,
                      .slot = target->arch->pushed_by_call ? frame_sp(top) : 0};
  bool is_known = target_read_pending_return(target, &registers, &step.word);
  step.found = step.word;
  step_trace_to_slots(engine, top->site, refused->expected, &step);
  refused->cfa = step.cfa;
  refused->slot = step.slot;
  *found = step.word;
  return is_known;
}

// Only an address of code is taken to have a signature. Anything else is shown as it is.
static struct site *destination(struct engine *engine, uint64_t word) {
  uint64_t stripped = target_strip_signature(engine->target, word);
  uint64_t pc = modules_hold_code(&engine->modules, stripped) ? stripped : word;
  return sites_get(&engine->sites, pc, !sites_could_return_to(&engine->sites, pc));
}

void refusal_find(struct engine *engine, struct trace *trace) {
  const struct frame *top = trace->frames.items;
  if (!refusal_is_possible(engine, trace))
    return;
  struct refused_return refused = {.cause = SHSTK_REFUSAL_OVERWRITTEN};
  if (trace->frames.count > 1 && top[1].source == SHSTK_SOURCE_SHADOW && !top[1].gap_before)
    refused.expected = top[1].site;
  uint64_t found = 0;
  if (locate_return(engine, trace, &refused, &found))
    refused.found = destination(engine, found);
  if (!trace->shadow.refused_slot && may_be_signature_fault(engine, trace)) {
    if (failed_authentication(engine, trace))
      trace->refused = refused;
    return;
  }

  enum answer is_return = trace->shadow.refused_slot
                              ? ANSWER_YES
                              : CODE_ASK(&engine->modules, is_return, top->site->pc);
  bool has_both = refused.expected && refused.found;
  if (is_return == ANSWER_NO || (has_both && found == refused.expected->pc))
    return;
  if (!is_protection_fault(engine, trace) || (is_return == ANSWER_YES && has_both))
    trace->refused = refused;
}

static bool is_returning(const struct trace *trace, size_t index) {
  const struct frame *frame = &trace->frames.items[index];
  if (index == 0 && trace->refused.cause)
    return true;
  if (index > 0 && index < PROTECTOR_DEPTH && site_is_protector_failure(frame[-1].site))
    return !frame->gap_before;
  // A handler may have been running on top of the refused return.
  return frame_is_damaged(frame) && (frame->in_hook || site_is_at_return(frame->site));
}

void refusal_name_returning_functions(struct trace *trace) {
  for (size_t i = 0; i < trace->frames.count; i++)
    if (is_returning(trace, i))
      trace->frames.items[i].site = site_in_epilogue(trace->frames.items[i].site);
}

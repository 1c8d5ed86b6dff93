#include "coredump/walk/unwind.h"

#include "common/array.h"
#include "coredump/walk/made_up_calls.h"
#include "coredump/walk/starts.h"

enum {
  MAX_LANDING_CALLS = 2, // libgcc's helper that copies the registers, and memcpy
};

struct site *unwind_return_site(struct engine *engine, uint64_t pc) {
  struct site *site = sites_get(&engine->sites, pc, false);
  // A signal trampoline's CFI starts one byte early, for the sake of unwinders that subtract one.
  return site_is_restorer(site) ? sites_get(&engine->sites, pc, true) : site;
}

struct frame *unwind_add_caller(struct engine *engine, struct trace *trace, const struct step *step,
                                uint64_t pc, enum shstk_source source) {
  struct frame *frame = trace_add_frame(engine, trace, unwind_return_site(engine, pc), source);
  if (frame) {
    frame->is_restorer = frame->site->exact;
    frame_set_registers(engine, frame, &step->caller);
    frame_set_register(frame, REGISTER_PC, pc);
  }
  return frame;
}

static bool cover(struct unwinder *unwinder, uint64_t from, uint64_t to) {
  if (!unwinder->count)
    unwinder->covered[unwinder->count++] = (struct range){from, from};
  for (size_t i = 0; i < unwinder->count; i++)
    if (range_holds(unwinder->covered[i], to))
      return false;
  struct range *current = &unwinder->covered[unwinder->count - 1];
  if (to >= from) {
    current->end = to + 1;
    return true;
  }
  if (unwinder->count == ARRAY_LENGTH(unwinder->covered))
    return false;
  unwinder->covered[unwinder->count++] = (struct range){to, to + 1};
  return true;
}

static enum unwind_result unwind_signal(struct unwinder *unwinder, struct engine *engine,
                                        struct trace *trace) {
  struct registers interrupted, registers = frame_registers(trace_last_frame(trace));
  if (!step_over_signal(engine, &registers, &interrupted))
    return UNWIND_BAD_CONTEXT;
  if (!cover(unwinder, registers.value[REGISTER_SP], interrupted.value[REGISTER_SP]))
    return UNWIND_LOOP;
  struct site *site = sites_get(&engine->sites, interrupted.value[REGISTER_PC], true);
  struct frame *frame = trace_add_frame(engine, trace, site, SHSTK_SOURCE_SIGNAL_CONTEXT);
  if (!frame)
    return UNWIND_LIMIT;
  frame_set_registers(engine, frame, &interrupted);
  return UNWOUND;
}

// CFI that counts from the frame pointer is only as good as the value that some callee saved, which
// an overflow reaches first. Where the machine code gives the frame's size, that value is not
// needed.
bool unwind_step(struct engine *engine, struct site *site, const struct registers *registers,
                 struct step *step) {
  if (!site->has_rules)
    return step_by_size(engine, site, registers, step) ||
           (site_lacks_cfi(site) && step_by_description(engine, site, registers, step));
  bool ruled = step_by_rules(engine, site, registers, step);
  struct step sized;
  if (!site_is_based_on(site, REGISTER_FP) || !step_by_size(engine, site, registers, &sized) ||
      (ruled && sized.cfa == step->cfa) || !sites_could_return_to(&engine->sites, sized.found))
    return ruled;
  struct site *caller = sites_get(&engine->sites, sized.found, false);
  if (ruled && sites_could_return_to(&engine->sites, step->found) &&
      !callers_link_is_direct(caller, site))
    return true;
  *step = sized;
  return true;
}

struct site *unwind_naively(struct engine *engine, struct site *site, struct registers *registers) {
  struct step step;
  bool is_restorer = site_is_restorer(site);
  if (is_restorer && !site->has_rules && step_over_signal(engine, registers, &step.caller))
    step.found = step.caller.value[REGISTER_PC]; // debuggers know the trampoline by its code
  else if (!step_by_any_rules(engine, site, registers, &step) || !step.found)
    return NULL;
  *registers = step.caller;
  return is_restorer ? sites_get(&engine->sites, step.found, true)
                     : unwind_return_site(engine, step.found);
}

// Whether the last frame may be landing an exception. Its slot would then name the catcher, while
// its CFI still gives the stack pointer of the function that threw.
static bool may_name_catcher(struct engine *engine, struct trace *trace, uint64_t found) {
  const struct frame *frame = trace_last_frame(trace);
  bool is_near_top = false;
  for (size_t calls = 0; calls <= MAX_LANDING_CALLS && calls < trace->frames.count; calls++)
    is_near_top |= (frame - calls)->site->exact;
  return is_near_top && site_lands_exceptions(frame->site) &&
         !callers_link_is_direct(sites_get(&engine->sites, found, false), frame->site);
}

// The CFI of AArch64's longjmp counts from the jmp_buf, and has no rule for the stack pointer. So
// it gives the caller that buffer for a stack.
static bool leads_into_jump_buffer(struct site *site, const struct step *step) {
  return site_is_based_on(site, site_arch(site)->argument_registers[0]) &&
         step->caller.value[REGISTER_SP] == step->cfa && site_facts(site)->switches_stack;
}

// With no CFI to say so, a word counts as the return address only if the call before it can have
// led to this function. The less sure the frame's place is, the surer that must be. The alignment
// of the stack at a call makes a guess there better than one at any other instruction.
static bool call_confirms(struct site *caller, struct site *site, uint64_t cfa) {
  if (site_is_described(site) || site_is_at_return(site))
    return callers_link_quickly(caller, site) != LINK_NONE;
  bool is_aligned_call = !site->exact && cfa % FRAME_ALIGNMENT == 0;
  return callers_link(caller, site) >= (is_aligned_call ? LINK_POSSIBLE : LINK_DIRECT);
}

enum unwind_result unwind_once(struct unwinder *unwinder, struct engine *engine,
                               struct trace *trace) {
  struct frame *frame = trace_last_frame(trace);
  struct site *site = frame->site;
  frame->is_restorer |= site_is_restorer(site);
  if (frame->is_restorer)
    return unwind_signal(unwinder, engine, trace);
  if (site_is_outermost(site) || go_is_outermost(site) || musl_exits_thread(engine, site) ||
      frame_is_newborn(engine, frame))
    return UNWIND_OUTERMOST;

  struct registers registers = frame_registers(frame);
  struct step step;
  if (!unwind_step(engine, site, &registers, &step))
    return site->has_rules ? UNWIND_UNREADABLE : UNWIND_NO_RULES;
  if (site_lacks_cfi(site) && musl_returns_to_kernel(engine, &step))
    return UNWIND_OUTERMOST;
  if (may_name_catcher(engine, trace, step.found) || leads_into_jump_buffer(site, &step))
    return UNWIND_NO_RULES;
  if (step_returns_to_generated(engine, &step)
          ? !sites_could_return_to(&engine->sites, step.found)
          : !modules_find(&engine->modules, step.found - 1) &&
                !code_is_trampoline(&engine->modules, step.found))
    return modules_hold_code(&engine->modules, step.found) ? UNWIND_NO_RULES : UNWIND_BAD_ADDRESS;
  struct site *made_up = made_up_caller(engine, site, &step);
  if (!made_up && !sites_could_return_to(&engine->sites, step.found))
    return UNWIND_BAD_ADDRESS;
  bool by_code = site_lacks_cfi(site);
  if (by_code && !call_confirms(unwind_return_site(engine, step.found), site, step.cfa))
    return UNWIND_NO_RULES;
  bool takes_no_stack = site->exact && step.cfa == frame_sp(frame);
  if (!takes_no_stack && !cover(unwinder, frame_sp(frame), step.caller.value[REGISTER_SP]))
    return UNWIND_LOOP;
  frame_place(frame, step.cfa, step.placement);
  frame = unwind_add_caller(engine, trace, &step, step.found,
                            by_code ? SHSTK_SOURCE_CODE : SHSTK_SOURCE_UNWIND);
  if (frame && made_up) {
    frame->site = made_up;
    frame->is_made_up = true;
  }
  return frame ? UNWOUND : UNWIND_LIMIT;
}

#include "coredump/source/recovery/gap.h"

#include "coredump/walk/overwrite.h"

enum {
  MAX_SPENT_DEPTH = 64 << 10, // of a slot whose frame has been popped
};

// A jump may drop the high bits of its target.
static bool are_one_address(const struct engine *engine, uint64_t a, uint64_t b) {
  return target_strip_signature(engine->target, a ^ b) % engine->target->arch->address_limit == 0;
}

// The slot from which a link register was loaded with this address, or 0. The register does not
// tell, so this takes the slot at `depth` if that holds the address, and else the highest that
// does.
static uint64_t find_spent_slot(struct engine *engine, uint64_t cfa, uint64_t depth,
                                uint64_t address) {
  uint64_t word;
  if (depth && target_read_word(engine->target, cfa - depth, &word) &&
      are_one_address(engine, word, address))
    return cfa - depth;
  for (depth = WORD_BYTES;
       depth <= MAX_SPENT_DEPTH && target_read_word(engine->target, cfa - depth, &word);
       depth += WORD_BYTES)
    if (are_one_address(engine, word, address))
      return cfa - depth;
  return 0;
}

// Whether a call, and no return, may have led to the frame. The word below the stack pointer may
// then equal the program counter by chance.
static bool may_have_been_called(struct engine *engine, const struct frame *frame) {
  uint64_t pushed;
  if (frame_sp(frame) % FRAME_ALIGNMENT == 0 ||
      !target_read_return_address(engine->target, frame_sp(frame), &pushed) ||
      !sites_could_return_to(&engine->sites, pushed))
    return false;
  struct site *caller = sites_get(&engine->sites, pushed, false);
  return !site_callee(caller) || callers_link_quickly(caller, frame->site) == LINK_DIRECT;
}

// The slot from which a return has just taken the last frame's address, if no call returns to that
// address; else 0. A jump to code can leave the same signs, as at the start of a fiber. But a
// thread is hardly ever stopped at the very target of a wild return, unless that is what stopped
// it.
static uint64_t slot_of_wild_return(struct engine *engine, const struct trace *trace) {
  const struct frame *frame = trace_last_frame(trace);
  uint64_t pc = frame->site->pc, slot = frame_sp(frame) - WORD_BYTES, found;
  if (!frame->site->exact || frame->is_restorer ||
      (!trace->crashed && modules_hold_code(&engine->modules, pc)) ||
      step_returns_to_generated(engine, &(struct step){.cfa = frame_sp(frame), .found = pc}) ||
      sites_could_return_to(&engine->sites, pc))
    return 0;
  if (!engine->target->arch->pushed_by_call) {
    struct registers registers = frame_registers(frame);
    bool is_wild = target_read_pending_return(engine->target, &registers, &found) &&
                   are_one_address(engine, found, pc);
    return is_wild ? find_spent_slot(engine, frame_sp(frame), 0, found) : 0;
  }
  if (!target_read_word(engine->target, slot, &found) || found != pc)
    return 0;
  return may_have_been_called(engine, frame) ? 0 : slot;
}

// The call graph leaves PLT stubs out, so a thread in a stub counts as in the function it leads to.
static struct graph_function *running_function(struct engine *engine, struct site *site) {
  uint64_t linked = site->exact ? code_stub_target(&engine->modules, site->pc) : 0;
  struct graph_function *own = function_of(site);
  struct graph_function *function = linked ? function_at(&engine->sites, linked) : own;
  bool is_stub = function && function_read(function)->is_plt;
  return is_stub ? NULL : function;
}

// Fills in where the last frame kept its return address. False unless its CFI and code agree on it.
static bool find_slot(struct engine *engine, const struct trace *trace, struct gap *gap) {
  const struct frame *frame = trace_last_frame(trace);
  gap->slot = slot_of_wild_return(engine, trace);
  gap->is_stopped = gap->has_returned = gap->slot;
  if (gap->slot)
    return target_region(engine->target, gap->slot);
  if (site_is_changing_frames(frame->site))
    return false; // libgcc lands an exception by rewriting its own slot
  struct registers registers = frame_registers(frame);
  struct step step;
  bool returns = site_is_at_return(frame->site);
  gap->is_stopped = (returns && trace->crashed) ||
                    (trace->frames.count > 1 && site_is_protector_failure(frame[-1].site));
  if (!step_by_size(engine, frame->site, &registers, &step)) {
    if (!step_by_description(engine, frame->site, &registers, &step))
      return false;
  } else if (!returns && site_is_based_on(frame->site, REGISTER_SP) &&
             step.cfa != frame_sp(frame) + (uint64_t)frame->site->rules.cfa_offset) {
    return false;
  }
  gap->inner = running_function(engine, frame->site);
  gap->cfa = step.cfa;
  gap->slot = step.slot
                  ?: find_spent_slot(engine, step.cfa,
                                     site_slot_depth(engine->target->arch, frame->site), step.word);
  const struct region *stack = target_region(engine->target, frame_sp(frame));
  return stack && range_holds(stack->range, gap->slot) &&
         (step.slot ?: step.cfa) >= frame_sp(frame) &&
         (site_is_described(frame->site) || gap->is_stopped);
}

struct gap gap_find(struct engine *engine, const struct trace *trace, bool has_bad_address) {
  struct target *target = engine->target;
  const struct frame *frame = trace_last_frame(trace);
  uint64_t word, sp = frame_knows(frame, REGISTER_SP) ? frame_sp(frame) : 0;
  struct gap gap = {trace->thread, .cfa = sp};
  if (sp && !frame->is_restorer && find_slot(engine, trace, &gap) &&
      (has_bad_address || (target_read_return_address(target, gap.slot, &word) &&
                           !modules_hold_code(&engine->modules, word))))
    return gap;
  return (struct gap){trace->thread, .is_open = true, .cfa = sp, .slot = sp - WORD_BYTES};
}

bool gap_has_signal_frame(struct engine *engine, struct range range) {
  struct registers registers = {0};
  struct signal_context context;
  for (uint64_t at = align_down(range.start, FRAME_ALIGNMENT); at < range.end;
       at += FRAME_ALIGNMENT) {
    register_set(&registers, REGISTER_SP, at);
    if (!engine_spend(engine) || target_read_signal_context(engine->target, &registers, &context))
      return true;
  }
  return false;
}

// Whether the frame's own return slot looks as an overwrite would leave it.
static bool shows_damage(struct engine *engine, const struct frame *frame) {
  struct registers registers = frame_registers(frame);
  struct step step;
  return unwind_step(engine, frame->site, &registers, &step) &&
         (!step.word || overwrite_shows_in(engine, step.slot) ||
          overwrite_shows_in(engine, step.slot - WORD_BYTES));
}

// Whether an overwrite may have ended within the slot that held this frame's address. A single word
// of text or noise below that slot may be a saved register, so it counts only if the walk ends at
// this frame and nothing else explains why. An intact canary there is noise too, but rules it out.
static bool may_be_overwritten(struct engine *engine, const struct trace *trace,
                               const struct frame *frame) {
  uint64_t slot = frame_return_slot(frame - 1);
  struct slot canary =
      frame_read_canary(engine->target, trace->thread, site_facts(frame[-1].site), frame[-1].cfa);
  if (canary.state == SLOT_INTACT && canary.address < slot)
    return false;
  return overwrite_shows_in(engine, slot - WORD_BYTES) &&
         (overwrite_shows_in(engine, slot - 2 * (uint64_t)WORD_BYTES) ||
          (frame == trace_last_frame(trace) && !shows_damage(engine, frame)));
}

static bool came_from_slot(const struct frame *frame) {
  return !frame->is_made_up && frame_was_unwound(frame) && !frame->is_restorer;
}

static enum unwind_result judge_call(struct site *caller, struct site *callee) {
  if (!callee->has_rules)
    return UNWOUND;
  enum link link = callers_link_quickly(caller, callee);
  if (link == LINK_DIRECT)
    return UNWOUND;
  if (callee->exact && site_is_based_on(callee, REGISTER_SP) && site_facts(callee)->has_switched)
    return UNWIND_NO_RULES; // its CFI describes the stack that it has left
  return link == LINK_NONE ? UNWIND_BAD_ADDRESS : UNWOUND;
}

enum unwind_result gap_unwind_once(struct unwinder *unwinder, struct engine *engine,
                                   struct trace *trace) {
  if (slot_of_wild_return(engine, trace))
    return UNWIND_BAD_ADDRESS;
  enum unwind_result result = unwind_once(unwinder, engine, trace);
  const struct frame *frame = trace_last_frame(trace);
  if (result != UNWOUND || !came_from_slot(frame))
    return result;
  result = judge_call(frame->site, frame[-1].site);
  if (result != UNWOUND)
    trace_drop_frames(engine, trace, trace->frames.count - 1);
  return result;
}

void gap_drop_doubtful_frames(struct engine *engine, struct trace *trace, size_t first) {
  for (size_t i = first; i < trace->frames.count; i++) {
    const struct frame *frame = &trace->frames.items[i];
    if (!came_from_slot(frame) || !site_is_described(frame[-1].site))
      continue;
    enum link link = callers_link(frame->site, frame[-1].site);
    if (link < LINK_POSSIBLE || (link == LINK_POSSIBLE && may_be_overwritten(engine, trace, frame)))
      trace_drop_frames(engine, trace, i);
  }
}

#include "coredump/source/fibers.h"

#include "common/array.h"
#include "coredump/walk/overwrite.h"

#include <sys/param.h>

enum {
  SMALLEST_FIBER = 2 << 10,      // MINSIGSTKSZ
  MAX_ARRAY_BYTES = 8 << 20,     // the usual limit on a whole stack
  MAX_UNTOUCHED_BYTES = 2 << 20, // in a row, after which the rest is taken to be so too
  CHUNK_WORDS = 512,
  CALLERS_CHECKED = 4,
};

static bool read_return_address(struct engine *engine, uint64_t slot, uint64_t *pc) {
  if (!target_read_late(engine->target, slot, pc, sizeof *pc))
    return false;
  *pc = target_strip_signature(engine->target, *pc);
  return sites_could_return_to(&engine->sites, *pc);
}

// The CFA of the frame that this slot returns to; 0 where unknown.
static uint64_t find_cfa(struct engine *engine, struct site *site, uint64_t slot) {
  uint64_t depth = site_callee_slot_depth(site), saved;
  uint64_t size = site_frame_size(site);
  if (depth && size)
    return slot + depth + size;
  bool has_record = site_facts(site)->keeps_frame_pointer &&
                    target_read_late(engine->target, slot - WORD_BYTES, &saved, sizeof saved);
  return has_record ? saved + site_facts(site)->frame_pointer_depth : 0;
}

// Whether the top of this range holds the return address of another call by the same caller.
static bool holds_later_call(struct engine *engine, struct range range, struct site *caller) {
  uint64_t pc;
  for (uint64_t depth = WORD_BYTES; depth <= MIN(range_size(range), SMALLEST_FIBER);
       depth += WORD_BYTES) {
    if (!read_return_address(engine, range.end - depth, &pc) || pc == caller->pc)
      continue;
    struct site *other = sites_get(&engine->sites, pc, false);
    if (sites_share_function(caller, other) && call_may_have_slot_depth(call_before(other), depth))
      return true;
  }
  return false;
}

// A large frame that has returned may leave its own slot intact, for with a link register that lies
// at its bottom. But later calls will have written over its callers' slots, or beside them.
static bool has_live_callers(struct engine *engine, struct site *site, uint64_t cfa,
                             struct range used) {
  for (int links = 0; links < CALLERS_CHECKED; links++) {
    uint64_t depth = site_slot_depth(engine->target->arch, site), pc;
    if (!depth || !read_return_address(engine, cfa - depth, &pc))
      return false;
    struct site *caller = sites_get(&engine->sites, pc, false);
    if (callers_link(caller, site) < LINK_POSSIBLE ||
        (!links && depth > SMALLEST_FIBER &&
         holds_later_call(engine, (struct range){used.end, cfa}, caller)))
      return false;
    if (!site_frame_size(caller) || site_is_restorer(caller))
      break;
    cfa += site_frame_size(caller);
    site = caller;
  }
  return true;
}

// Whether the slot returns to a live frame that takes in all of the range.
static bool frame_encloses(struct engine *engine, uint64_t slot, uint64_t pc, struct range used) {
  struct site *site = sites_get(&engine->sites, pc, false);
  uint64_t cfa = site_is_described(site) ? find_cfa(engine, site, slot) : 0;
  // With a link register, the slot may lie far below its frame, below a callee's large locals.
  uint64_t size = cfa ? site_frame_size(site) : 0;
  return cfa > used.end && (!size || cfa - size <= used.start) &&
         cfa - slot >= SMALLEST_FIBER + range_size(used) &&
         has_live_callers(engine, site, cfa, used);
}

// The function that owns the array is waiting in a call, whose return address lies below it.
static bool lies_in_array(struct engine *engine, struct range home, struct range used) {
  uint64_t words[CHUNK_WORDS], touched = used.start;
  uint64_t floor = used.start - MIN(used.start - home.start, MAX_ARRAY_BYTES);
  for (uint64_t end = align_down(used.start, WORD_BYTES), start;
       end > floor && touched - end < MAX_UNTOUCHED_BYTES; end = start) {
    start = align_down(end - 1, sizeof words);
    if (!target_read_late(engine->target, start, words, end - start))
      return false;
    for (size_t i = (end - start) / WORD_BYTES; i--;) {
      uint64_t pc = words[i] ? target_strip_signature(engine->target, words[i]) : 0;
      touched = pc ? start : touched;
      if (pc && engine_spend(engine) && sites_could_return_to(&engine->sites, pc) &&
          frame_encloses(engine, start + i * WORD_BYTES, pc, used))
        return true;
    }
  }
  return false;
}

bool fiber_holds(struct engine *engine, const struct trace *trace, struct range used) {
  struct range home = target_stack_range(engine->target, trace->thread);
  return range_size(home) && (!range_holds(home, used.start) || lies_in_array(engine, home, used));
}

bool fiber_may_start_in(struct site *site) {
  struct graph_function *function = function_of(site);
  return !function || callers_of(function)->by_pointer;
}

// The start of a function looks like a return address if the one before it ends with a call, as of
// abort. But that call does not lead to the callee in hand.
static bool only_looks_like_return(struct site *caller, struct site *callee) {
  const struct graph_function *owner = function_of(caller);
  return owner && owner->range.end == caller->pc && caller->module == callee->module &&
         site_callee(caller) && callers_link_quickly(caller, callee) != LINK_DIRECT;
}

// makecontext has its function return to the start of one that loads the next context, or that
// jumps to setcontext for that.
static bool ends_contexts(struct engine *engine, uint64_t pc) {
  struct site *site = sites_get(&engine->sites, pc, true);
  struct graph_function *function = function_of(site);
  if (site_is_outermost(site))
    return true;
  if (!function || function->range.start != pc)
    return false;
  const struct function_list *closure = function_jump_closure(function);
  ARRAY_FOR_EACH (member, closure->items, closure->count)
    if ((*member)->facts.switches_stack)
      return true;
  return false;
}

bool fiber_starts_with(struct engine *engine, const struct trace *trace, const struct frame *frame,
                       const struct step *step, bool is_recorded) {
  bool is_code = modules_hold_code(&engine->modules, step->found);
  if (sites_could_return_to(&engine->sites, step->found) &&
      !only_looks_like_return(sites_get(&engine->sites, step->found, false), frame->site))
    return false;
  if (!is_recorded && ((step->found && !is_code) || overwrite_leads_up_to(engine, step->slot)))
    return false;
  return fiber_may_start_in(frame->site) &&
         ((is_code && ends_contexts(engine, step->found)) ||
          fiber_holds(engine, trace, (struct range){frame_sp(frame), step->cfa}));
}

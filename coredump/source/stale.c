#include "coredump/source/stale.h"

#include "common/array.h"
#include "symbolize/system_code.h"

bool stale_lies_below(struct engine *engine, uint64_t slot, const struct frame *frame) {
  uint64_t stack_pointer = frame_sp(frame);
  const struct region *stack = target_region(engine->target, stack_pointer);
  return stack && range_holds((struct range){stack->range.start, stack_pointer}, slot);
}

bool stale_slot_is_intact(struct engine *engine, const struct shadow_entry *entry) {
  uint64_t found;
  return target_read_return_address(engine->target, entry->slot, &found) &&
         found == entry->return_address;
}

bool stale_entries_are_likely(struct engine *engine, const struct shadow *shadow) {
  const struct module *executable = modules_executable(&engine->modules);
  if (shadow->is_reshuffled || !executable || !executable->hook_count)
    return true;
  ARRAY_FOR_EACH (module, engine->modules.items, engine->modules.count)
    if (module_is_unwinder(module->path))
      return true;
  return false;
}

// The part of the stack that a frame takes, as far as the walk or its rules say.
static struct range extent(struct engine *engine, const struct frame *frame) {
  uint64_t bottom = frame_sp(frame), top = frame->cfa;
  if (!top && site_is_based_on(frame->site, REGISTER_SP) && !site_is_outermost(frame->site))
    top = bottom + (uint64_t)frame->site->rules.cfa_offset;
  const struct region *stack = target_region(engine->target, bottom);
  return stack && range_holds(stack->range, top - 1) ? (struct range){bottom, top}
                                                     : (struct range){0};
}

static bool is_surely_placed(const struct frame *frame, bool has_caller, struct range range) {
  uint64_t size = site_facts(frame->site)->frame_size;
  if (has_caller && site_calls(frame[1].site, frame->site) == ANSWER_YES)
    return true;
  if (size)
    return frame->site->has_rules && size == range_size(range);
  return site_is_based_on(frame->site, REGISTER_SP);
}

enum passing stale_find_passing(struct engine *engine, const struct trace *trace, size_t first,
                                uint64_t slot) {
  for (size_t i = first; i < trace->frames.count && engine_spend(engine); i++) {
    const struct frame *frame = &trace->frames.items[i];
    struct range range = extent(engine, frame);
    bool has_caller = i + 1 < trace->frames.count;
    if (!has_caller && !frame->site->exact && site_facts(frame->site)->instrumented &&
        slot == range.end - site_slot_depth(engine->target->arch, frame->site))
      break; // it is the frame's own, which the walk could not read
    if (range_holds(range, slot) && is_surely_placed(frame, has_caller, range))
      return PASSED_SURELY;
    if (range_holds(range, slot) && has_caller)
      return PASSED_PERHAPS;
    if ((i == 0 || frame->source == SHSTK_SOURCE_SIGNAL_CONTEXT) &&
        stale_lies_below(engine, slot, frame))
      return PASSED_SURELY;
  }
  return NOT_PASSED;
}

struct chain stale_follow_chain(struct engine *engine, const struct shadow *shadow, size_t first) {
  struct chain chain = {.end = first};
  for (bool goes_on = true; goes_on && chain.end < shadow->count;) {
    const struct shadow_entry *entry = &shadow->entries[chain.end++];
    struct site *caller = sites_get(&engine->sites, entry->return_address, false);
    uint64_t found = 0;
    chain.survives = target_read_return_address(engine->target, entry->slot, &found) &&
                     found == entry->return_address;
    if (!chain.survives && sites_could_return_to(&engine->sites, found) &&
        sites_share_function(caller, sites_get(&engine->sites, found, false)))
      chain.reused_until = chain.end;
    goes_on = site_facts(caller)->instrumented && engine_spend(engine);
  }
  return chain;
}

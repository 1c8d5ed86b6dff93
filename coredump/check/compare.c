#include "coredump/check/compare.h"

#include "common/array.h"
#include "coredump/walk/unwind.h"

static bool add_site(struct engine *engine, struct walk *walk, struct site *site) {
  bool added = ARRAY_PUSH(walk->sites, walk->count, site);
  engine->out_of_memory |= !added;
  return added;
}

// The registers of frame 0 as an unwinder finds them, before the cross-check put any right.
static struct registers raw_registers(const struct trace *trace) {
  const struct frame *top = &trace->frames.items[0];
  return top->in_hook ? frame_registers(top) : trace->thread->registers;
}

// Returns the first frame whose place in the chain was taken by an outer one. In a recursion that
// can be long before the addresses differ.
static size_t walk_frame_pointers(struct engine *engine, const struct trace *trace, size_t limit,
                                  struct walk *walk) {
  size_t first_skipped = SIZE_MAX;
  struct frame_record record = {.caller_frame_pointer = raw_registers(trace).value[REGISTER_FP]};
  while (walk->count < limit) {
    const struct frame *frame = &trace->frames.items[walk->count - 1];
    if (first_skipped == SIZE_MAX && frame->cfa && record.caller_frame_pointer >= frame->cfa)
      first_skipped = walk->count - 1;
    if (!target_read(engine->target, record.caller_frame_pointer, &record, sizeof record) ||
        !record.return_address ||
        !add_site(engine, walk,
                  unwind_return_site(
                      engine, target_strip_signature(engine->target, record.return_address))))
      break;
  }
  return first_skipped;
}

// A wrong saved frame pointer shows only when the walk comes to the frame that counts from it.
static bool blame_damage(const struct trace *trace, struct walk *walk) {
  const struct frame *frames = trace->frames.items;
  if (frames[walk->culprit].slots[SHSTK_SLOT_RETURN_ADDRESS].state == SLOT_DAMAGED)
    return true;
  for (size_t i = 0; i <= walk->culprit; i++) {
    const struct slot *slot = &frames[i].slots[SHSTK_SLOT_FRAME_POINTER];
    if (slot->state == SLOT_DAMAGED && slot->expected == frame_fp(&frames[walk->culprit])) {
      walk->culprit = i;
      return true;
    }
  }
  return false;
}

static enum shstk_departure blame_frame_pointers(const struct trace *trace, struct walk *walk) {
  const struct frame *frame = &trace->frames.items[walk->culprit];
  const struct code_facts *facts = site_facts(frame->site);
  bool in_chain = site_is_based_on(frame->site, REGISTER_FP) || facts->frame_pointer_is_set ||
                  (!frame->site->has_stale_rules && facts->keeps_frame_pointer &&
                   !site_is_based_on(frame->site, REGISTER_SP));
  if (frame->is_restorer)
    return SHSTK_DEPARTS_SIGNAL;
  if ((in_chain || facts->keeps_frame_pointer) && blame_damage(trace, walk))
    return SHSTK_DEPARTS_OVERWRITTEN;
  if (facts->reuses_frame_pointer)
    return SHSTK_DEPARTS_FRAME_POINTER_REUSED;
  if (in_chain)
    return SHSTK_DEPARTS_UNREADABLE;
  if (facts->keeps_frame_pointer)
    return SHSTK_DEPARTS_PROLOGUE;
  if (facts->known && !facts->makes_calls && frame->site->exact)
    return SHSTK_DEPARTS_LEAF;
  return SHSTK_DEPARTS_NO_FRAME_POINTER;
}

static enum shstk_departure blame_rules(const struct trace *trace, struct walk *walk) {
  const struct frame *frames = trace->frames.items;
  if (!frames[walk->culprit].site->has_rules && !frames[walk->culprit].site->has_stale_rules)
    return SHSTK_DEPARTS_NO_RULES;
  if (blame_damage(trace, walk))
    return SHSTK_DEPARTS_OVERWRITTEN;
  for (size_t i = 0; i <= walk->culprit; i++) {
    if (frames[i].wrong_rules || frames[i].site->has_stale_rules) {
      walk->culprit = i;
      return SHSTK_DEPARTS_WRONG_RULES;
    }
  }
  return frames[walk->culprit].placement ? SHSTK_DEPARTS_WRONG_RULES : SHSTK_DEPARTS_UNREADABLE;
}

static bool find_departure(const struct trace *trace, size_t limit, struct walk *walk) {
  size_t index = 1;
  while (index < walk->count && walk->sites[index]->pc == trace->frames.items[index].site->pc)
    index++;
  walk->first_wrong = index;
  walk->culprit = index - 1;
  return index < limit;
}

void compare_walks(struct engine *engine, struct trace *trace) {
  const struct frame *frames = trace->frames.items;
  size_t limit = 1;
  while (limit < trace->frames.count && !frames[limit].gap_before)
    limit++;
  struct walk *pointers = &trace->walks[SHSTK_WALK_FRAME_POINTERS];
  struct walk *rules = &trace->walks[SHSTK_WALK_UNWIND_RULES];
  if (!add_site(engine, pointers, frames[0].site) || !add_site(engine, rules, frames[0].site))
    return;
  trace->compared = limit;

  size_t first_skipped = walk_frame_pointers(engine, trace, limit, pointers);
  if (find_departure(trace, limit, pointers)) {
    if (first_skipped < pointers->culprit)
      pointers->culprit = first_skipped;
    pointers->departure = blame_frame_pointers(trace, pointers);
  }
  struct registers registers = raw_registers(trace);
  for (struct site *site = frames[0].site; rules->count < limit;)
    if (!(site = unwind_naively(engine, site, &registers)) || !add_site(engine, rules, site))
      break;
  if (find_departure(trace, limit, rules))
    rules->departure = blame_rules(trace, rules);
}

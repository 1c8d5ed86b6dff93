#include "coredump/source/anchor.h"

#include "common/array.h"
#include "coredump/source/fibers.h"
#include "coredump/source/recovery/recover.h"
#include "coredump/walk/overwrite.h"
#include "coredump/walk/unwind.h"
#include "symbolize/system_code.h"

enum {
  MAX_STEPS_OUTWARD = 64,
  MAX_SIGNAL_STACK = 256 << 10, // how far above a handler's frames its signal frame is sought
};

// What the choice of an anchor depends on.
struct choice {
  struct engine *engine;
  const struct shadow *shadow;
  const struct gap *gap;
  bool is_smashed;
  bool has_used_entry;
  bool may_leave_stack; // as from a signal handler's stack
  bool among_fibers;    // an entry may be another fiber's, even in the same mapping
  uint64_t floor;       // the stack pointer of the last frame that is sure
};

// Entries in a row that are joined by calls from instrumented code. A jump that no hook has noticed
// ends a chain at its outer end, where uninstrumented code goes on to use that slot again.
struct chain {
  size_t end;          // one past its oldest entry
  size_t reused_until; // one past the oldest whose caller has made another call since; or 0
  bool survives;       // the oldest entry's slot is intact
};

static struct chain follow_chain(struct engine *engine, const struct shadow *shadow, size_t first) {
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

// The runtime sees the C library's jumps where it is linked into the program itself, but never an
// exception that uninstrumented code catches.
static bool dead_entries_are_likely(struct engine *engine, const struct shadow *shadow) {
  const struct module *executable = modules_executable(&engine->modules);
  if (shadow->is_reshuffled || !executable || !executable->hook_count)
    return true;
  ARRAY_FOR_EACH (module, engine->modules.items, engine->modules.count)
    if (module_is_unwinder(module->path))
      return true;
  return false;
}

static bool is_on_same_stack(const struct choice *choice, uint64_t slot) {
  const struct region *stack = target_region(choice->engine->target, choice->floor);
  return !stack || (range_holds(stack->range, slot) && slot + WORD_BYTES >= choice->floor);
}

// Whether a path of calls leads from the entry down to the gap's inner frame.
static bool leads_inward(const struct choice *choice, const struct shadow_entry *entry,
                         bool only_direct) {
  struct gap gap = *choice->gap;
  if (gap.is_open || entry->slot < gap.cfa || !is_on_same_stack(choice, entry->slot))
    return !only_direct;
  gap.end = entry->slot;
  return paths_exist(choice->engine, gap, entry_call(choice->engine, entry), only_direct);
}

static bool overwrite_reaches(const struct choice *choice, uint64_t slot) {
  return overwrite_find_end(choice->engine, choice->gap->slot, slot + WORD_BYTES) > slot;
}

// Whether unwinding from the entry at this index comes to the next one, or to the outermost frame.
// NO where it comes to a call that cannot have led there: that caller has moved on since.
static enum answer leads_outward(const struct choice *choice, size_t index) {
  struct engine *engine = choice->engine;
  const struct shadow_entry *next =
      index + 1 < choice->shadow->count ? &choice->shadow->entries[index + 1] : NULL;
  struct known_call call = entry_call(engine, &choice->shadow->entries[index]);
  struct step step = {0};
  register_set(&step.caller, REGISTER_PC, call.site->pc);
  register_set(&step.caller, REGISTER_SP, call.sp);
  struct site *site = call.site;
  for (int steps = 0; call.sp && steps < MAX_STEPS_OUTWARD && engine_spend(engine); steps++) {
    struct registers registers = step.caller;
    if (site_is_outermost(site))
      return ANSWER_YES;
    if (site->exact || !step_expecting(engine, site, &registers, 0, false, &step))
      break;
    if (next && step.slot == next->slot)
      return ANSWER_YES;
    if (!sites_could_return_to(&engine->sites, step.found))
      break;
    struct site *caller = unwind_return_site(engine, step.found);
    if (callers_link_quickly(caller, site) == LINK_NONE)
      return overwrite_leads_up_to(engine, step.slot) ? ANSWER_UNKNOWN : ANSWER_NO;
    site = caller;
  }
  return ANSWER_UNKNOWN;
}

// Whether surviving frames fill the stack from the next older entry down past a chain's oldest
// slot. They would leave no room for that chain's frames.
static bool is_covered(const struct choice *choice, struct chain chain) {
  const struct shadow_entry *entries = choice->shadow->entries;
  return chain.end < choice->shadow->count &&
         recover_find_survivor(choice->engine, *choice->gap, &entries[chain.end]) <=
             entries[chain.end - 1].slot;
}

// If a chain's oldest slot is not intact, the chain may be live and overwritten, or dead and its
// stack used again. It then counts as live only if the damage reaches it and the calls around it
// fit.
static bool is_live(const struct choice *choice, size_t first, struct chain chain) {
  const struct shadow_entry *entry = &choice->shadow->entries[first];
  if (!choice->may_leave_stack && !is_on_same_stack(choice, entry->slot))
    return false;
  if (!leads_inward(choice, entry, choice->among_fibers))
    return false;
  enum answer outward = leads_outward(choice, chain.end - 1);
  if (outward == ANSWER_NO)
    return false;
  if (chain.survives || (!choice->has_used_entry && entry_is_in_its_slot(choice->engine, entry)))
    return true;
  uint64_t oldest_slot = choice->shadow->entries[chain.end - 1].slot;
  bool shows_damage = choice->gap->is_open
                          ? choice->is_smashed || overwrite_leads_up_to(choice->engine, oldest_slot)
                          : overwrite_reaches(choice, oldest_slot);
  if (!shows_damage || is_covered(choice, chain))
    return false;
  return choice->has_used_entry || outward == ANSWER_YES || leads_inward(choice, entry, true) ||
         recover_find_survivor(choice->engine, *choice->gap, entry) < entry->slot ||
         !dead_entries_are_likely(choice->engine, choice->shadow);
}

// Whether the function has moved to another stack just for the call that it is making. Once the
// thread has switched back and forth, its first caller may be long gone.
static bool calls_on_other_stack(const struct shadow *shadow, struct site *site) {
  const struct code_facts *facts = site_facts(site);
  return !shadow->is_reshuffled && !site->exact && facts->has_return && facts->switches_stack;
}

size_t anchor_find(const struct entries *entries, const struct gap *gap, bool is_smashed) {
  struct engine *engine = entries->engine;
  const struct trace *trace = entries->trace;
  const struct shadow *shadow = &trace->shadow;
  const struct frame *last = trace_last_frame(trace),
                     *sure = &trace->frames.items[entries->last_sure];
  if (!entries_are_left(entries))
    return shadow->count;
  for (const struct frame *frame = sure; frame <= last; frame++)
    sure = frame->source == SHSTK_SOURCE_SIGNAL_CONTEXT ? frame : sure;
  struct choice choice = {engine,
                          shadow,
                          gap,
                          is_smashed,
                          entries->past_newest,
                          .floor = frame_knows(sure, REGISTER_SP) ? frame_sp(sure) : 0};
  const struct region *stack = target_region(engine->target, choice.floor);
  bool is_alone = !shadow->is_reshuffled && !site_is_changing_frames(last->site) &&
                  is_on_same_stack(&choice, shadow->entries[shadow->count - 1].slot);
  choice.may_leave_stack =
      last->is_restorer || calls_on_other_stack(shadow, last->site) ||
      (!is_alone && stack &&
       gap_has_signal_frame(engine, range_up_to(choice.floor, MAX_SIGNAL_STACK, stack->range.end)));
  choice.among_fibers = !is_alone && !choice.may_leave_stack && stack &&
                        fiber_holds(engine, trace, (struct range){choice.floor, gap->cfa});
  for (size_t first = entries->next; first < shadow->count;) {
    struct chain chain = follow_chain(engine, shadow, first);
    first = chain.reused_until ?: first;
    if (first < chain.end && is_live(&choice, first, chain))
      return first;
    first = chain.end;
  }
  return shadow->count;
}

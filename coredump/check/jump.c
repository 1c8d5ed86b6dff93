#include "coredump/check/jump.h"

enum {
  MAX_LANDINGS_TRIED = 8,
  MAX_LANDINGS_IN_A_ROW = 8,
};

// The first frame from `start` on that returns to this address, or 0.
static size_t find_entry(struct engine *engine, const struct frames *frames, size_t start,
                         uint64_t pc) {
  for (size_t i = start; i < frames->count && engine_spend(engine); i++)
    if (frames->items[i].site && frames->items[i].site->pc == pc)
      return i;
  return 0;
}

// Whether the walk from this frame finds an entry in its slot, perhaps after further jumps.
static bool walks_on(struct engine *engine, const struct trace *trace, size_t index,
                     struct step step) {
  const struct frames *frames = &trace->frames;
  for (int landings = 0; index && landings < MAX_LANDINGS_IN_A_ROW; landings++) {
    struct site *site = frames->items[index].site;
    struct registers registers = step.caller;
    if (site_is_outermost(site) || probe_from(engine, trace, index, registers, true).starts_well)
      return true;
    if (!step_expecting(engine, site, &registers, 0, false, &step))
      return false;
    if (jump_may_reach_bottom(trace, index) && sites_could_return_to(&engine->sites, step.found))
      return true;
    size_t next = find_entry(engine, frames, index + 2, step.found);
    index = next ?: jump_find_by_frames_beyond(engine, trace, index, &step);
  }
  return false;
}

// Whether the entries before `resume` look like those that a jump to this frame would leave.
static bool ends_with_own_call(const struct frames *frames, size_t index, size_t resume) {
  struct site *site = frames->items[index].site, *last = frames->items[resume - 1].site;
  return last && sites_share_function(site, last) &&
         !callers_link_is_direct(frames->items[index + 1].site, site);
}

size_t jump_find_by_slot(struct engine *engine, const struct trace *trace, size_t index,
                         const struct step *step, bool strictly) {
  const struct frames *frames = &trace->frames;
  for (size_t resume = index + 1; (resume = find_entry(engine, frames, resume + 1, step->found));) {
    struct site *site = frames->items[resume].site;
    if (site_is_outermost(site))
      return resume;
    if (strictly
            ? probe_is_clean(probe_from(engine, trace, resume, step->caller, true))
            : walks_on(engine, trace, resume, *step) || ends_with_own_call(frames, index, resume))
      return resume;
  }
  return 0;
}

size_t jump_find_by_frames_beyond(struct engine *engine, const struct trace *trace, size_t index,
                                  const struct step *step) {
  const struct frame *frames = trace->frames.items;
  // walks_on can come to the oldest frame, or to a signal trampoline. Neither has a caller.
  if (index + 1 >= trace->frames.count || frames[index].is_restorer)
    return 0;
  struct site *next = frames[index + 1].site;
  if (callers_link_is_direct(next, frames[index].site))
    return 0;
  bool next_is_dead = site_calls_jump(next) || callers_link_is_impossible(next, frames[index].site);
  size_t tried = 0, first = 0;
  for (size_t last = index + 1;
       last + 1 < trace->frames.count && tried < MAX_LANDINGS_TRIED && engine_spend(engine);
       last++) {
    struct site *own = frames[last].site, *caller = frames[last + 1].site;
    if (!own || !caller || !sites_share_function(frames[index].site, own))
      continue;
    struct probe probe = probe_from(engine, trace, last + 1, step->caller, false);
    if (probe.ends_well && (probe.matches || next_is_dead))
      return last + 1;
    first = tried++ ? 0 : last + 1;
  }
  // With everything beyond overwritten, the code must rule the next entry out, and leave one other.
  return next_is_dead ? first : 0;
}

bool jump_may_have_landed(struct engine *engine, const struct trace *trace, size_t index) {
  const struct frame *frames = trace->frames.items;
  if (trace->shadow.kind != SHSTK_SHADOW_HARDWARE ||
      callers_link_is_direct(frames[index + 1].site, frames[index].site))
    return false;
  for (size_t own = index + 1; own < trace->frames.count && engine_spend(engine); own++)
    if (frames[own].site && sites_share_function(frames[index].site, frames[own].site))
      return true;
  return false;
}

bool jump_may_reach_bottom(const struct trace *trace, size_t index) {
  const struct frame *frame = &trace->frames.items[index];
  struct site *oldest = trace->frames.items[trace->frames.count - 1].site;
  return oldest && !trace->incomplete.code && sites_share_function(frame->site, oldest);
}

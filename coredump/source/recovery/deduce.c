#include "coredump/source/recovery/deduce.h"

#include "common/array.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
  MAX_CANDIDATES = 12, // a longer list is no help
};

static int compare_steps(const void *left, const void *right) {
  const struct path_step *a = left, *b = right;
  if (a->sp != b->sp)
    return a->sp < b->sp ? -1 : 1;
  uint64_t first = a->call ? a->call->return_address : 0,
           second = b->call ? b->call->return_address : 0;
  return (first > second) - (first < second);
}

void deduce_set_slot_lost(struct engine *engine, struct frame *frame, uint64_t cfa, uint64_t slot) {
  struct slot *lost = &frame->slots[SHSTK_SLOT_RETURN_ADDRESS];
  *lost = (struct slot){.address = slot, .state = SLOT_DAMAGED};
  target_read_word(engine->target, slot, &lost->found);
  frame_place(frame, cfa, PLACED_BY_RECOVERY);
}

// The steps that start at one stack pointer.
struct choices {
  const struct path_step *first, *end;
};

static bool are_one_frame(struct choices choices) {
  for (const struct path_step *step = choices.first; step < choices.end; step++)
    if (!step->call || step->call->owner != choices.first->call->owner ||
        step->cfa != choices.first->cfa)
      return false;
  return true;
}

static struct site *site_for(struct engine *engine, struct choices choices) {
  AUTO_FREE uint64_t *pcs = calloc((size_t)(choices.end - choices.first), sizeof *pcs);
  size_t count = 0;
  for (const struct path_step *step = choices.first; pcs && step < choices.end; step++)
    if (!count || pcs[count - 1] != step->call->return_address)
      pcs[count++] = step->call->return_address;
  engine->out_of_memory |= !pcs;
  return pcs ? sites_get_one_of(&engine->sites, pcs, count) : &engine->sites.nowhere;
}

static void add_candidates(struct engine *engine, struct trace *trace, struct choices choices) {
  size_t before = trace->candidates.count;
  for (struct choices same = {choices.first, choices.first}; same.end < choices.end;) {
    same.first = same.end++;
    if (!same.first->call)
      continue;
    while (same.end < choices.end && same.end->call->owner == same.first->call->owner)
      same.end++;
    if (trace->candidates.count - before == MAX_CANDIDATES) {
      trace->candidates.count = before;
      return;
    }
    trace_add_candidate(
        engine, trace,
        (struct frame){.site = site_for(engine, same), .source = SHSTK_SOURCE_DEDUCED});
  }
}

static bool add_frame(struct engine *engine, struct trace *trace, struct choices choices,
                      uint64_t missing_bytes) {
  struct frame *frame =
      trace_add_frame(engine, trace, site_for(engine, choices), SHSTK_SOURCE_DEDUCED);
  if (!frame)
    return false;
  frame->gap_before = missing_bytes != 0;
  frame->gap_bytes = missing_bytes;
  frame_set_register(frame, REGISTER_PC, frame->site->pc);
  frame_set_register(frame, REGISTER_SP, choices.first->sp);
  if (!missing_bytes && !frame->site->other_pc_count)
    frame[-1].slots[SHSTK_SLOT_RETURN_ADDRESS].expected = frame->site->pc;
  return true;
}

uint64_t deduce_frames(struct engine *engine, struct trace *trace, struct paths *paths,
                       struct gap gap, struct known_call call) {
  uint64_t end = call.sp ?: call.slot + WORD_BYTES;
  struct path_steps steps = paths ? paths_list(paths, call) : (struct path_steps){0};
  AUTO_FREE struct path_step *items = steps.items;
  if (!items)
    return end - gap.cfa;
  qsort(items, steps.count, sizeof *items, compare_steps);

  uint64_t explained = gap.cfa, passed = gap.cfa; // no step so far ends above `passed`
  bool has_candidates = false;
  for (struct choices choices = {items, items}; choices.end < items + steps.count;) {
    choices.first = choices.end;
    uint64_t here = choices.first->sp;
    bool is_on_every_path = passed <= here;
    do
      passed = MAX(passed, choices.end->cfa);
    while (++choices.end < items + steps.count && choices.end->sp == here);
    if (is_on_every_path && are_one_frame(choices)) {
      if (!add_frame(engine, trace, choices, here - explained))
        break;
      explained = choices.first->cfa;
      struct frame *added = &trace->frames.items[trace->frames.count - 1];
      if (explained < end)
        deduce_set_slot_lost(engine, added, explained,
                             explained - choices.first->call->owner->slot_depth);
    } else if (!has_candidates) {
      has_candidates = true;
      if (!trace_has_gap(trace)) // a trace lists candidates only for its first gap
        add_candidates(engine, trace, choices);
    }
  }
  return end - explained;
}

// The function that pushed the entry for this call, or NULL. A function pops its entry before a
// tail call, so exactly one of the functions that the call can reach must be instrumented.
static struct graph_function *find_owner(const struct call_site *call) {
  if (!call || !call->callee)
    return NULL;
  const struct function_list *closure = function_jump_closure(call->callee);
  struct graph_function *owner = NULL;
  ARRAY_FOR_EACH (member, closure->items, closure->count) {
    if ((*member)->facts.instrumented && owner)
      return NULL;
    owner = (*member)->facts.instrumented ? *member : owner;
  }
  return call->callee->closure_is_open ? NULL : owner;
}

struct owner_calls {
  uint64_t *pcs;
  size_t count;
  uint64_t frame_size; // 0 unless it is the same at every call
};

// The calls that the owner may be making. With `paths`, a path must lead from each to the inner
// frame.
static struct owner_calls list_calls(struct engine *engine, struct graph_function *owner,
                                     struct paths *paths, uint64_t cfa) {
  struct owner_calls calls = {0};
  const struct function_list *closure = function_jump_closure(owner);
  ARRAY_FOR_EACH (part, closure->items, closure->count) {
    ARRAY_FOR_EACH (call, (*part)->calls, (*part)->call_count) {
      if ((*part != owner && !(*part)->is_cold) || call->is_of_hook ||
          (paths && paths_weigh_lost_call(paths, cfa, call) <= 0))
        continue;
      uint64_t size = call_frame_size(call);
      calls.frame_size = !calls.count || calls.frame_size == size ? size : 0;
      engine->out_of_memory |= !ARRAY_PUSH(calls.pcs, calls.count, call->return_address);
    }
  }
  return calls;
}

bool deduce_entry_owner(struct engine *engine, struct trace *trace, struct paths *paths,
                        struct known_call call, uint64_t missing_bytes) {
  struct graph_function *owner = find_owner(call_before(call.site));
  if (!owner)
    return false;
  uint64_t cfa = call.slot + owner->slot_depth;
  struct owner_calls calls = list_calls(engine, owner, paths, cfa);
  AUTO_FREE uint64_t *pcs = calls.pcs;
  struct frame *frame =
      calls.count
          ? trace_add_frame(engine, trace, sites_get_one_of(&engine->sites, pcs, calls.count),
                            SHSTK_SOURCE_DEDUCED)
          : NULL;
  if (!frame)
    return false;
  frame_set_register(frame, REGISTER_PC, frame->site->pc);
  if (calls.frame_size)
    frame_set_register(frame, REGISTER_SP, cfa - calls.frame_size);
  frame->gap_before = !calls.frame_size || missing_bytes != calls.frame_size;
  frame->gap_bytes =
      calls.frame_size && missing_bytes > calls.frame_size ? missing_bytes - calls.frame_size : 0;
  return true;
}

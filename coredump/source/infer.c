#include "coredump/source/infer.h"

#include "common/array.h"
#include "coredump/source/hardware.h"
#include "coredump/source/refusal.h"
#include "coredump/walk/probe.h"
#include "coredump/walk/unwind.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  NEAREST_TRIED = 16,
  EFFORT_PER_REGION = 1 << 10,
  MAX_STACK_SCANNED = 1 << 20,
};

struct found_stack {
  struct range used;
  bool claimed;
};

struct inference {
  struct engine *engine;
  struct found_stack *stacks; // by address
  size_t count;
};

static bool needs_depth(const struct trace *trace) {
  return trace->thread->pointer_state == POINTER_UNKNOWN && !trace->shadow.kind &&
         !trace->shadow.switched_off && trace->frames.count;
}

static void find_stacks(struct inference *inference) {
  struct engine *engine = inference->engine;
  const struct target *target = engine->target;
  struct budget budget;
  ARRAY_FOR_EACH (region, target->regions, target->lacks_layout ? 0 : target->region_count) {
    struct range used;
    uint64_t oldest = region->range.end - target->arch->shadow_end_bytes - WORD_BYTES, last;
    budget = (struct budget){.effort = EFFORT_PER_REGION};
    engine_use_budget(engine, &budget);
    if (region->executable || target_mapping(target, region->range.start) ||
        !target_read_word(engine->target, oldest, &last) || !last ||
        !hardware_used_part(engine, region->range, &used))
      continue;
    engine->out_of_memory |=
        !ARRAY_PUSH(inference->stacks, inference->count, (struct found_stack){.used = used});
  }
  engine->budget = NULL;
}

// A trace of frame 0 and then every entry, live or dead.
static struct trace draft_trace(struct engine *engine, const struct trace *trace,
                                struct range used) {
  struct trace draft = {.thread = trace->thread, .shadow.kind = SHSTK_SHADOW_HARDWARE};
  struct frame *top =
      trace_add_frame(engine, &draft, trace->frames.items[0].site, SHSTK_SOURCE_REGISTERS);
  if (top) {
    top->kept = trace->frames.items[0].kept;
    hardware_read_used(engine, &draft, used);
    hardware_add_frames(engine, &draft);
    for (size_t i = 0; i < draft.frames.count && engine_spend(engine); i++)
      continue;
  }
  return draft;
}

static void discard(struct engine *engine, struct trace *draft) {
  engine->entry_count -= draft->shadow.count;
  trace_drop_frames(engine, draft, 0);
  trace_free(draft);
}

static struct frame top_before(const struct trace *draft, size_t caller) {
  struct frame top = draft->frames.items[0];
  top.is_restorer = !draft->frames.items[caller].site;
  return top;
}

// Tries the guess that frame 0 returns to `caller`. It holds if the walk from there finds the
// outermost entry in its slot.
static bool guess_holds(struct engine *engine, struct trace *draft, size_t caller,
                        struct probe *probe) {
  struct frame *place = &draft->frames.items[caller - 1], displaced = *place;
  *place = top_before(draft, caller);
  *probe = probe_from(engine, draft, caller - 1, frame_registers(place), false);
  *place = displaced;
  return probe->matches && probe->last_match == draft->frames.count - 2;
}

// On an intact stack, the ordinary walk says how far it is to the outermost entry.
static size_t depth_if_intact(struct engine *engine, struct trace *draft,
                              const struct frames *unwound) {
  size_t count = draft->frames.count;
  const struct site *outermost = draft->frames.items[count - 1].site;
  for (size_t i = MIN(unwound->count, count); outermost && i-- > 1;) {
    struct probe probe;
    if (unwound->items[i].site->pc == outermost->pc &&
        guess_holds(engine, draft, count - i, &probe) && !probe.mismatches)
      return count - i;
  }
  return 0;
}

// Under damage, the frames' sizes must add up to the intact slots beyond, and for one depth only. A
// wrong slot that holds a return address may instead mean that the guess left frames out.
static size_t depth_if_damaged(struct engine *engine, struct trace *draft) {
  size_t depth = 0;
  for (size_t caller = 1; caller < draft->frames.count; caller++) {
    struct probe probe;
    if (!guess_holds(engine, draft, caller, &probe))
      continue;
    if (depth ||
        (probe.mismatches && sites_could_return_to(&engine->sites, probe.first_wrong_value)))
      return 0;
    depth = caller;
  }
  return engine->budget->exhausted ? 0 : depth;
}

static void adopt(struct engine *engine, struct trace *trace, struct trace *draft, size_t caller) {
  struct frame *frames = draft->frames.items;
  frames[0] = top_before(draft, caller);
  memmove(frames + 1, frames + caller, (draft->frames.count - caller) * sizeof *frames);
  trace_drop_frames(engine, draft, draft->frames.count - caller + 1);
  trace_set_incomplete(draft, (struct reason){.code = REASON_DEPTH_INFERRED});
  draft->crashed = trace->crashed;
  draft->budget = trace->budget;
  discard(engine, trace);
  *trace = *draft;
}

static bool prove(struct engine *engine, struct trace *trace, struct range used, bool intact) {
  struct trace draft = draft_trace(engine, trace, used);
  size_t caller = 0;
  if (draft.frames.count > 1 && !draft.incomplete.code)
    caller =
        intact ? depth_if_intact(engine, &draft, &trace->frames) : depth_if_damaged(engine, &draft);
  if (caller)
    adopt(engine, trace, &draft, caller);
  else
    discard(engine, &draft);
  return caller != 0;
}

// The entries take over where the ordinary stack stops being certain. Damage that was found up to
// there stands. After a refused return nothing beyond frame 0 is certain.
static void keep_certain_frames(struct engine *engine, struct trace *trace) {
  const struct frame *frames = trace->frames.items;
  size_t count = 1;
  while (count < trace->frames.count && !refusal_is_possible(engine, trace) &&
         !frame_is_damaged(&frames[count - 1]) && !frames[count].gap_before)
    count++;
  trace_drop_frames(engine, trace, frame_is_damaged(&frames[count - 1]) ? count : 1);
  trace->candidates.count = 0;
  trace->outer_frames_lost = false;
}

static void list_candidates(struct engine *engine, struct trace *trace, struct range used) {
  struct trace draft = draft_trace(engine, trace, used);
  keep_certain_frames(engine, trace);
  trace->shadow.kind = SHSTK_SHADOW_HARDWARE;
  trace->incomplete = draft.incomplete;
  trace->incomplete.lacks_pointer = draft.incomplete.code != REASON_NONE;
  trace_set_incomplete(trace, (struct reason){.code = REASON_DEPTH_UNPROVEN});
  for (size_t i = 1; i < draft.frames.count; i++)
    if (draft.frames.items[i].site)
      trace_add_candidate(engine, trace, draft.frames.items[i]);
  size_t listed = trace->candidates.count;
  discard(engine, &draft);
  engine->frame_count += listed;
}

// How many of the entries, from the outermost on, lie in that order on the thread's stack.
static size_t affinity(struct engine *engine, const struct thread *thread, struct range used) {
  struct range home = target_stack_range(engine->target, thread);
  if (!range_size(home))
    return 0;
  uint64_t floor = range_holds(home, thread->registers.value[REGISTER_SP])
                       ? thread->registers.value[REGISTER_SP]
                       : home.start;
  uint64_t entry = used.end - WORD_BYTES, wanted, word;
  for (uint64_t slot = home.end - WORD_BYTES;
       slot >= floor && home.end - slot < MAX_STACK_SCANNED && entry >= used.start;
       slot -= WORD_BYTES) {
    if (!engine_spend(engine) || !target_read_word(engine->target, entry, &wanted) ||
        !target_read_return_address(engine->target, slot, &word))
      break;
    entry -= word == wanted ? WORD_BYTES : 0;
  }
  return (used.end - entry) / WORD_BYTES - 1;
}

// The kernel maps a thread's shadow stack just after glibc maps its stack, so most often just below
// it. Lists the unclaimed ones from there downwards, and then round from the top.
static size_t nearest_stacks(const struct inference *inference, const struct trace *trace,
                             struct found_stack **nearest) {
  struct range home = target_stack_range(inference->engine->target, trace->thread);
  size_t below = inference->count, count = 0;
  while (range_size(home) && below && inference->stacks[below - 1].used.start > home.start)
    below--;
  for (size_t i = 1; i <= inference->count && count < NEAREST_TRIED; i++) {
    struct found_stack *stack =
        &inference->stacks[(below + inference->count - i) % inference->count];
    if (!stack->claimed)
      nearest[count++] = stack;
  }
  return count;
}

// Threads are matched with shadow stacks in passes. The surest come first, and claim their stacks.
enum pass {
  PASS_INTACT,
  PASS_DAMAGED,
  PASS_CANDIDATES,
  PASS_COUNT,
};

// The stack that is likeliest to be this thread's. One with nothing in common will do only where
// the ordinary stack is broken.
static struct found_stack *likeliest(struct engine *engine, const struct trace *trace,
                                     struct found_stack **stacks, size_t count) {
  const struct frame *last = &trace->frames.items[trace->frames.count - 1];
  bool walk_is_whole = site_is_outermost(last->site) && last->source != SHSTK_SOURCE_SCAN;
  struct found_stack *best = NULL;
  size_t best_score = 0;
  for (size_t i = 0; i < count; i++) {
    size_t score = affinity(engine, trace->thread, stacks[i]->used) + !walk_is_whole;
    if (score > best_score) {
      best = stacks[i];
      best_score = score;
    }
  }
  return best;
}

static bool has_damage(const struct trace *trace) {
  ARRAY_FOR_EACH (frame, trace->frames.items, trace->frames.count)
    if (frame_is_damaged(frame))
      return true;
  return false;
}

static void attempt(struct inference *inference, struct trace *trace, enum pass pass) {
  struct engine *engine = inference->engine;
  struct found_stack registered = {0}, *stacks[NEAREST_TRIED] = {&registered}, *chosen = NULL;
  bool is_registered = range_size(trace->shadow.region) &&
                       hardware_used_part(engine, trace->shadow.region, &registered.used);
  // Stale entries could add up to a damaged stack by chance, and a whole walk is better than they.
  if (trace->shadow.may_be_stale &&
      (!is_registered || pass == PASS_DAMAGED || (pass == PASS_CANDIDATES && !has_damage(trace))))
    return;
  size_t count = is_registered ? 1 : nearest_stacks(inference, trace, stacks);
  if (pass == PASS_CANDIDATES) {
    chosen = is_registered ? &registered : likeliest(engine, trace, stacks, count);
    if (chosen)
      list_candidates(engine, trace, chosen->used);
  } else {
    for (size_t i = 0; i < count && !chosen && !trace->budget.exhausted; i++)
      if (prove(engine, trace, stacks[i]->used, pass == PASS_INTACT))
        chosen = stacks[i];
  }
  if (is_registered)
    chosen = RANGES_FIND(inference->stacks, inference->count, registered.used.start);
  if (chosen)
    chosen->claimed = true;
}

void infer_depths(struct engine *engine, struct trace *traces, size_t count) {
  struct inference inference = {.engine = engine};
  bool searched = false;
  for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
    ARRAY_FOR_EACH (trace, traces, count) {
      if (!needs_depth(trace))
        continue;
      if (!searched)
        find_stacks(&inference);
      searched = true;
      engine_turn_to(engine, trace);
      attempt(&inference, trace, pass);
    }
  }
  free(inference.stacks);
}

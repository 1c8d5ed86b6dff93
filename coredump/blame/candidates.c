#include "coredump/blame/candidates.h"

#include "common/array.h"
#include "coredump/blame/departed.h"
#include "coredump/blame/frame_locals.h"
#include "coredump/blame/likeness.h"
#include "coredump/blame/prior.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
  ALLOCATED_TAIL_BYTES = 16, // that memory from alloca is taken to have at least, with its padding
  ALLOCATED_TAIL_ELEMENTS = 3,
  MAX_OWNERS = 8,
};

static const double TELLING_PRIOR = 0.15;      // of a buffer in a function that has left its frame
static const double NO_SIGN_OF_RUNNING = 0.03; // the prior's factor in a callee that leaves none

bool lies_below_damage(const struct damaged_frame *damaged, struct range range) {
  const struct target *target = damaged->engine->target;
  uint64_t slot = damaged->damage.lowest->address;
  return range.start < range.end && range.end <= slot &&
         target_region(target, range.start) == target_region(target, slot);
}

struct range candidates_allocated_tail(const struct candidates *candidates, uint64_t element_size) {
  uint64_t size = MAX(ALLOCATED_TAIL_BYTES, ALLOCATED_TAIL_ELEMENTS * element_size);
  return (struct range){candidates->allocated_end - size, candidates->allocated_end};
}

// NULL if there are too many.
static struct owner *add_owner(struct candidates *candidates, struct owner owner) {
  if (candidates->owner_count == MAX_OWNERS)
    return NULL;
  if (!ARRAY_PUSH(candidates->owners, candidates->owner_count, owner)) {
    candidates->damaged->engine->out_of_memory = true;
    return NULL;
  }
  struct owner *added = &candidates->owners[candidates->owner_count - 1];
  added->local_count = frame_read_locals(&added->frame, &added->locals);
  return added;
}

// It belongs to the last owner.
static void add_candidate(struct candidates *candidates, struct candidate candidate) {
  candidate.owner = candidates->owner_count - 1;
  candidate.prior = prior_of(candidates->damaged, &candidate.local, candidate.evidence);
  candidates->damaged->engine->out_of_memory |=
      !ARRAY_PUSH(candidates->items, candidates->count, candidate);
}

static void add_locals(struct candidates *candidates, const struct frame *frame, bool has_left) {
  const struct damaged_frame *damaged = candidates->damaged;
  struct owner *owner = add_owner(candidates, (struct owner){*frame, .has_left = has_left});
  for (size_t i = 0; owner && i < owner->local_count; i++) {
    const struct sym_local *local = &owner->locals[i];
    struct candidate candidate = {*local, .has_variable_length = !range_size(local->range)};
    if (candidate.has_variable_length)
      candidate.local.range = candidates_allocated_tail(candidates, local->element_size);
    if (!lies_below_damage(damaged, candidate.local.range) || (has_left && !local->is_buffer))
      continue;
    candidate.evidence = evidence_weigh(damaged, &candidate.local, candidates->trail);
    if (!candidate.evidence && local->is_buffer &&
        likeness_leaves_trail(damaged, candidate.local.range.start))
      candidate.evidence = EVIDENCE_TRAIL;
    add_candidate(candidates, candidate);
  }
}

// The locals of a function that the damaged one has called, if their bytes are telling enough.
static void add_callees_buffers(struct candidates *candidates, const struct frame *callee,
                                bool has_left, enum evidence least) {
  struct owner *owner = add_owner(
      candidates, (struct owner){*callee, .has_left = has_left, .is_in_callee = !has_left});
  if (!owner)
    return;
  size_t count_before = candidates->count;
  struct damaged_frame seen = *candidates->damaged;
  seen.frame = callee;
  seen.locals = owner->locals;
  seen.local_count = owner->local_count;
  enum answer trail = evidence_of_trail(&seen);
  if (!has_left && trail == ANSWER_YES && site_facts(callee->site)->canary)
    least = EVIDENCE_TRAIL;
  for (size_t i = 0; trail != ANSWER_NO && i < seen.local_count; i++) {
    const struct sym_local *local = &seen.locals[i];
    if ((has_left && !local->is_buffer) || !lies_below_damage(&seen, local->range) ||
        range_holds((struct range){local->range.end, callee->cfa}, frame_return_slot(callee)))
      continue;
    enum evidence evidence = evidence_weigh(&seen, local, trail);
    if (evidence >= (local->is_buffer ? least : EVIDENCE_RUN_FROM_SCALAR))
      add_candidate(candidates, (struct candidate){*local, .evidence = evidence});
  }
  if (candidates->count == count_before)
    free(candidates->owners[--candidates->owner_count].locals);
}

static bool is_owner(const struct candidates *candidates, struct site *site) {
  ARRAY_FOR_EACH (owner, candidates->owners, candidates->owner_count)
    if (sites_share_function(site, owner->frame.site))
      return true;
  return false;
}

// By its return, where the frame's own site is no code, and else by a tail call.
static bool may_have_led_to(const struct candidates *candidates, struct site *former) {
  struct graph_function *from = function_of(former);
  struct graph_function *to = function_of(candidates->damaged->frame->site);
  return from && (!to || function_list_holds(function_jump_closure(from), to) ||
                  (from->closure_is_open && !candidates_have_evidence(candidates)));
}

// The frame may as well be an earlier call's, so only a run that starts in a buffer speaks for it.
static void add_departed_locals(struct candidates *candidates, struct site *site) {
  size_t kept = candidates->count, first = kept;
  if (!site || is_owner(candidates, site) || !may_have_led_to(candidates, site))
    return;
  add_locals(candidates, &(struct frame){.site = site, .cfa = candidates->damaged->frame->cfa},
             true);
  bool is_telling = false;
  for (size_t i = first; i < candidates->count; i++)
    is_telling |= candidates->items[i].evidence && candidates->items[i].prior >= TELLING_PRIOR;
  if (!is_telling && candidates->owner_count < MAX_OWNERS) {
    candidates->count = kept;
    free(candidates->owners[--candidates->owner_count].locals);
  }
}

// A function can overwrite its return address and then return through it, or leave it to another by
// a tail call. A software stack's exit hook would have stopped it first.
static void add_former_owners(struct candidates *candidates, const struct trace *trace) {
  const struct frame *frame = candidates->damaged->frame;
  bool has_caller = candidates->damaged->damage.frame + 1 < trace->frames.count;
  if (frame->placement == PLACED_BY_HOOK || frame->in_hook)
    return;
  struct frame first = {.cfa = frame->cfa};
  if (has_caller && frame->slots[SHSTK_SLOT_RETURN_ADDRESS].expected)
    first.site = site_callee(frame[1].site);
  if (first.site && !is_owner(candidates, first.site))
    add_locals(candidates, &first, true);
  // A function's own canary is checked before it leaves.
  if ((first.site && (frame->site->file || candidates->count)) || site_facts(frame->site)->canary)
    return;
  struct engine *engine = candidates->damaged->engine;
  struct site *sites[MAX_OWNERS];
  size_t count = departed_find(engine, frame->cfa, sites, MAX_OWNERS);
  ARRAY_FOR_EACH (site, sites, count) {
    add_departed_locals(candidates, *site);
    struct frame callee = {.site = site_callee(*site), .cfa = frame->cfa - site_frame_size(*site)};
    if (engine->target->arch->saves_below_locals && callee.site && !function_of(frame->site))
      add_callees_buffers(candidates, &callee, true, EVIDENCE_NOISE);
  }
  for (size_t i = 0;
       has_caller && frame[1].site->other_pc_count && i <= frame[1].site->other_pc_count; i++) {
    uint64_t pc = i ? frame[1].site->other_pcs[i - 1] : frame[1].site->pc;
    add_departed_locals(candidates, site_callee(sites_get(&engine->sites, pc, false)));
  }
}

// For a call through a pointer.
static void add_unknown_callees(struct candidates *candidates, uint64_t cfa) {
  struct site *sites[MAX_OWNERS];
  size_t count = departed_find(candidates->damaged->engine, cfa, sites, MAX_OWNERS);
  ARRAY_FOR_EACH (site, sites, count)
    if (!is_owner(candidates, *site))
      add_callees_buffers(candidates, &(struct frame){.site = *site, .cfa = cfa}, true,
                          EVIDENCE_RUN_FROM_START);
}

// Visits each call of the damaged function. If the callee's old slot still holds that call's return
// address, it was the last to run there. Without that sign, a run must start just at its buffer.
static void add_returned_callee(void *context, const struct branch *call) {
  struct candidates *candidates = context;
  struct engine *engine = candidates->damaged->engine;
  const struct frame *frame = candidates->damaged->frame;
  if (!call->is_call || !call->frame_size || call->next == frame->site->pc || !engine_spend(engine))
    return;
  if (!call->target)
    return add_unknown_callees(candidates, frame->cfa - call->frame_size);
  struct frame callee = {.site = site_callee(sites_get(&engine->sites, call->next, false)),
                         .cfa = frame->cfa - call->frame_size};
  if (!callee.site || is_owner(candidates, callee.site))
    return;
  uint64_t slot = frame_return_slot(&callee), found;
  size_t first = candidates->count;
  if (!slot)
    add_callees_buffers(candidates, &callee, true, EVIDENCE_RUN_FROM_START);
  else if (target_read_return_address(engine->target, slot, &found) && found == call->next)
    add_callees_buffers(candidates, &callee, true, EVIDENCE_NOISE);
  for (size_t i = first; !slot && i < candidates->count; i++)
    candidates->items[i].prior *= NO_SIGN_OF_RUNNING;
}

// Where a function saves its return address below its locals, their overflow spares that, and
// destroys its caller's. It may well have returned by the time of the crash.
static void add_callees_locals(struct candidates *candidates) {
  const struct damaged_frame *damaged = candidates->damaged;
  const struct frame *frame = damaged->frame;
  if (!damaged->engine->target->arch->saves_below_locals ||
      damaged->damage.lowest == &frame->slots[SHSTK_SLOT_CANARY])
    return;
  if (damaged->damage.frame && !frame->site->exact && !frame->gap_before && frame[-1].cfa)
    add_callees_buffers(candidates, frame - 1, false, EVIDENCE_NOISE);
  site_scan(frame->site, add_returned_callee, candidates, &(struct code_facts){0});
}

void candidates_gather(struct candidates *candidates, const struct trace *trace) {
  candidates->allocated_end = frame_allocated_end(candidates->damaged->frame);
  add_locals(candidates, candidates->damaged->frame, false);
  struct frame returned = {.site = trace->returned.site, .cfa = trace->returned.cfa};
  if (returned.site)
    add_locals(candidates, &returned, true);
  else
    add_former_owners(candidates, trace);
  add_callees_locals(candidates);
}

bool candidates_have_evidence(const struct candidates *candidates) {
  ARRAY_FOR_EACH (candidate, candidates->items, candidates->count)
    if (candidate->evidence)
      return true;
  return false;
}

void candidates_free(struct candidates *candidates) {
  ARRAY_FOR_EACH (owner, candidates->owners, candidates->owner_count)
    owner_close(owner);
  free(candidates->owners);
  free(candidates->items);
}

#include "coredump/blame/suspect.h"

#include "common/array.h"
#include "coredump/blame/frame_locals.h"
#include "coredump/blame/heap_overflow.h"
#include "runtime/abi/hooks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  ALLOCATED_TAIL_BYTES = 16, // that memory from alloca is taken to have at least, with its padding
  ALLOCATED_TAIL_ELEMENTS = 3,
  UNNAMED_BYTES = 32, // more than a compiler spills in a row
};

struct candidate {
  struct sym_local local; // for a variable-length array, with the range of its last few bytes
  bool has_variable_length;
  bool has_left;     // its function has returned, or made a tail call, and left no frame
  bool is_in_callee; // in the frame before the damaged one
  enum evidence evidence;
};

// The locals in which the buffer overflow may have started.
struct ranking {
  const struct damaged_frame *damaged;
  enum answer trail;
  uint64_t allocated_end; // where the frame's fixed part begins, if it has another; or 0
  struct candidate *candidates;
  size_t count;
};

static bool lies_below_damage(const struct damaged_frame *damaged, struct range range) {
  const struct target *target = damaged->engine->target;
  uint64_t slot = damaged->damage.lowest->address;
  return range.start < range.end && range.end <= slot &&
         target_region(target, range.start) == target_region(target, slot);
}

static struct range allocated_tail(const struct ranking *ranking, uint64_t element_size) {
  uint64_t size = MAX(ALLOCATED_TAIL_BYTES, ALLOCATED_TAIL_ELEMENTS * element_size);
  return (struct range){ranking->allocated_end - size, ranking->allocated_end};
}

static void add_candidate(struct ranking *ranking, struct candidate candidate) {
  ranking->damaged->engine->out_of_memory |=
      !ARRAY_PUSH(ranking->candidates, ranking->count, candidate);
}

static void add_candidates(struct ranking *ranking, const struct sym_local *locals, size_t count,
                           bool has_left) {
  const struct damaged_frame *damaged = ranking->damaged;
  ARRAY_FOR_EACH (local, locals, count) {
    struct candidate candidate = {*local, !range_size(local->range), .has_left = has_left};
    if (candidate.has_variable_length)
      candidate.local.range = allocated_tail(ranking, local->element_size);
    if (!lies_below_damage(damaged, candidate.local.range) || (has_left && !local->is_buffer))
      continue;
    candidate.evidence = evidence_weigh(damaged, &candidate.local, ranking->trail);
    add_candidate(ranking, candidate);
  }
}

// A function can overwrite its return address and then leave it to another by a tail call. A
// software stack's exit hook would have stopped it first.
static void add_tail_callers_locals(struct ranking *ranking, const struct trace *trace) {
  const struct frame *frame = ranking->damaged->frame;
  if (frame->placement == PLACED_BY_HOOK ||
      ranking->damaged->damage.frame + 1 == trace->frames.count ||
      (frame->placement == PLACED_BY_RECOVERY && !frame->slots[SHSTK_SLOT_RETURN_ADDRESS].expected))
    return;
  struct frame first = {.site = site_callee(frame[1].site), .cfa = frame->cfa};
  if (!first.site || sites_share_function(first.site, frame->site))
    return;
  AUTO_FREE struct sym_local *locals = NULL;
  size_t count = frame_read_locals(&first, &locals);
  add_candidates(ranking, locals, count, true);
}

// The locals of a function that the damaged one has called, if their bytes are telling enough.
static void add_callees_buffers(struct ranking *ranking, const struct frame *callee, bool has_left,
                                enum evidence least) {
  struct damaged_frame seen = *ranking->damaged;
  seen.frame = callee;
  seen.locals = NULL;
  seen.local_count = frame_read_locals(callee, &seen.locals);
  enum answer trail = evidence_of_trail(&seen);
  if (!has_left && trail == ANSWER_YES && site_facts(callee->site)->canary)
    least = EVIDENCE_TRAIL;
  ARRAY_FOR_EACH (local, seen.locals, trail == ANSWER_NO ? 0 : seen.local_count) {
    if ((has_left && !local->is_buffer) || !lies_below_damage(&seen, local->range) ||
        range_holds((struct range){local->range.end, callee->cfa}, frame_return_slot(callee)))
      continue;
    enum evidence evidence = evidence_weigh(&seen, local, trail);
    if (evidence >= (local->is_buffer ? least : EVIDENCE_RUN_FROM_SCALAR))
      add_candidate(ranking, (struct candidate){*local, .has_left = has_left,
                                                .is_in_callee = !has_left, .evidence = evidence});
  }
  free(seen.locals);
}

// Visits each call of the damaged function. If the callee's old slot still holds that call's return
// address, it was the last to run there. Without that sign, a run must start just at its buffer.
static void add_returned_callee(void *context, const struct branch *call) {
  struct ranking *ranking = context;
  struct engine *engine = ranking->damaged->engine;
  const struct frame *frame = ranking->damaged->frame;
  if (!call->is_call || !call->frame_size || call->next == frame->site->pc || !engine_spend(engine))
    return;
  struct frame callee = {.site = site_callee(sites_get(&engine->sites, call->next, false)),
                         .cfa = frame->cfa - call->frame_size};
  if (!callee.site)
    return;
  uint64_t slot = frame_return_slot(&callee), found;
  if (!slot)
    add_callees_buffers(ranking, &callee, true, EVIDENCE_RUN_FROM_START);
  else if (target_read_return_address(engine->target, slot, &found) && found == call->next)
    add_callees_buffers(ranking, &callee, true, EVIDENCE_RECORDS);
}

// Where a function saves its return address below its locals, their overflow spares that, and
// destroys its caller's. It may well have returned by the time of the crash.
static void add_callees_locals(struct ranking *ranking) {
  const struct damaged_frame *damaged = ranking->damaged;
  const struct frame *frame = damaged->frame;
  if (!damaged->engine->target->arch->saves_below_locals ||
      damaged->damage.lowest == &frame->slots[SHSTK_SLOT_CANARY])
    return;
  if (damaged->damage.frame && !frame->site->exact && !frame->gap_before && frame[-1].cfa)
    add_callees_buffers(ranking, frame - 1, false, EVIDENCE_NOISE);
  site_scan(frame->site, add_returned_callee, ranking, &(struct code_facts){0});
}

// A run passes through every buffer above the one that it started in, so the lowest is likeliest.
// Zeros and a mere trail do not show where they started, and the least overrun is then likeliest.
static bool is_likelier(const struct damaged_frame *damaged, const struct candidate *a,
                        const struct candidate *b) {
  if (a->evidence != b->evidence)
    return a->evidence > b->evidence;
  bool share_place = range_overlaps(a->local.range, b->local.range);
  if (share_place && a->local.in_scope != b->local.in_scope && !damaged->frame->site->in_epilogue)
    return a->local.in_scope;
  if (a->evidence == EVIDENCE_TRAIL || a->evidence == EVIDENCE_ZEROS_FROM_START)
    return a->local.range.end > b->local.range.end;
  return a->local.range.start < b->local.range.start;
}

// The exit hook of a large frame makes its own calls, and takes its signal, over the lowest locals.
static bool hook_ran_over(const struct damaged_frame *damaged, struct range buffer) {
  const struct frame *frame = damaged->frame;
  return frame->in_hook && buffer.end - WORD_BYTES < frame_sp(frame) - SPARED_FRAME_BYTES;
}

// A function may clear a buffer after the overflow. Such a buffer looks like one that was never
// used, unless the bytes between it and the buffer above show that the overflow did not pass there.
static bool may_be_wiped(const struct damaged_frame *damaged, struct range buffer,
                         struct range above) {
  struct run run = evidence_find_run(damaged, buffer.end, above.end);
  return target_is_zero(damaged->engine->target, buffer) == ANSWER_YES &&
         (run.is_noise || (run.pattern > PATTERN_ZEROS && buffer.end + run.length > above.start));
}

// Whether another buffer may be the one that overflowed. A run of bytes through a buffer above the
// likeliest one does not rule it out, since the lower buffer may merely be full. A buffer further
// down is ruled out if it ends in other bytes than those of the overflow, unless it has been wiped.
static bool buffer_fits(const struct damaged_frame *damaged, const struct candidate *other,
                        const struct candidate *best) {
  return other->has_left || other->local.range.end > best->local.range.start ||
         other->evidence > EVIDENCE_TRAIL || best->evidence <= EVIDENCE_RUN_FROM_SCALAR ||
         hook_ran_over(damaged, other->local.range) ||
         may_be_wiped(damaged, other->local.range, best->local.range) ||
         evidence_end_is_alike(damaged, other->local.range);
}

// A variable with no array in it counts only where no buffer below it accounts for its bytes.
static bool also_fits(const struct ranking *ranking, const struct candidate *other,
                      const struct candidate *best) {
  if (other->local.is_buffer)
    return buffer_fits(ranking->damaged, other, best);
  if (!other->evidence)
    return false;
  ARRAY_FOR_EACH (buffer, ranking->candidates, ranking->count)
    if (buffer->local.is_buffer && buffer->evidence > EVIDENCE_RUN_FROM_SCALAR &&
        buffer->local.range.start < other->local.range.end)
      return false;
  return true;
}

static bool has_name(const struct damaged_frame *damaged, struct range range) {
  ARRAY_FOR_EACH (local, damaged->locals, damaged->local_count)
    if (range_overlaps(local->range, range))
      return true;
  return false;
}

static bool starts_run(const struct ranking *ranking, struct range range) {
  struct sym_local unnamed = {.range = range, .is_buffer = true};
  if (!lies_below_damage(ranking->damaged, range))
    return false;
  enum evidence evidence = evidence_weigh(ranking->damaged, &unnamed, ranking->trail);
  return evidence == EVIDENCE_RUN_FROM_START || evidence == EVIDENCE_NOISE;
}

// Whether the overflow may as well have begun in memory that has no name: from alloca, or a
// temporary, or a local that the debug information leaves out.
static bool may_start_unnamed(const struct ranking *ranking, const struct candidate *best) {
  const struct frame *frame = ranking->damaged->frame;
  if (ranking->allocated_end && !best->is_in_callee) {
    ARRAY_FOR_EACH (candidate, ranking->candidates, ranking->count)
      if (candidate->has_variable_length)
        return false;
    return best->evidence == EVIDENCE_TRAIL || starts_run(ranking, allocated_tail(ranking, 0));
  }
  struct range below = {best->local.range.start - UNNAMED_BYTES, best->local.range.start};
  uint64_t size = site_facts(frame->site)->body_size;
  return size && below.start >= frame->cfa - size && !has_name(ranking->damaged, below) &&
         starts_run(ranking, below);
}

// Whether the overflow began lower down: the slot of the call that the frame is making was never
// checked, and is wrong as well.
static bool starts_in_callee(const struct damaged_frame *damaged) {
  const struct frame *frame = damaged->frame;
  uint64_t found;
  if (!damaged->damage.frame || frame->site->exact || frame->in_hook ||
      frame[-1].slots[SHSTK_SLOT_RETURN_ADDRESS].state == SLOT_INTACT ||
      (!frame->gap_before && site_returns_by_link(frame[-1].site)))
    return false;
  uint64_t depth = site_callee_slot_depth(frame->site);
  return !depth || !frame_knows(frame, REGISTER_SP) ||
         !target_read_return_address(damaged->engine->target, frame_sp(frame) - depth, &found) ||
         found != frame->site->pc;
}

static struct suspect make_suspect(const struct damaged_frame *damaged,
                                   const struct candidate *candidate) {
  struct suspect suspect = {true, damaged->damage.frame - candidate->is_in_callee, candidate->local,
                            slot_changed_end(damaged->damage.highest) - candidate->local.range.end};
  if (candidate->has_variable_length)
    suspect.local.range.start = suspect.local.range.end;
  return suspect;
}

// A function that is inlined twice brings its locals twice.
static bool is_same_declaration(const struct sym_local *a, const struct sym_local *b) {
  return a->line == b->line && strcmp(a->name, b->name) == 0;
}

static void add_other_suspect(const struct damaged_frame *damaged, struct trace *trace,
                              const struct candidate *candidate) {
  if (is_same_declaration(&candidate->local, &trace->suspect.local))
    return;
  ARRAY_FOR_EACH (other, trace->other_suspects, trace->other_suspect_count)
    if (is_same_declaration(&candidate->local, &other->local))
      return;
  damaged->engine->out_of_memory |= !ARRAY_PUSH(trace->other_suspects, trace->other_suspect_count,
                                                make_suspect(damaged, candidate));
}

static void choose_suspects(const struct ranking *ranking, struct trace *trace) {
  const struct damaged_frame *damaged = ranking->damaged;
  const struct candidate *best = NULL;
  ARRAY_FOR_EACH (candidate, ranking->candidates, ranking->count)
    if (candidate->evidence && (!best || is_likelier(damaged, candidate, best)))
      best = candidate;
  if (!best || may_start_unnamed(ranking, best))
    return;
  trace->suspect = make_suspect(damaged, best);
  ARRAY_FOR_EACH (candidate, ranking->candidates, ranking->count)
    if (also_fits(ranking, candidate, best))
      add_other_suspect(damaged, trace, candidate);
}

void suspect_find(struct damaged_frame *damaged, struct trace *trace) {
  const struct frame *frame = damaged->frame;
  damaged->local_count = frame_read_locals(frame, &damaged->locals);
  struct ranking ranking = {.damaged = damaged, .trail = evidence_of_trail(damaged)};
  if (ranking.trail == ANSWER_NO || starts_in_callee(damaged) || overflow_comes_from_heap(damaged))
    return;
  ranking.allocated_end = frame_allocated_end(frame);
  add_candidates(&ranking, damaged->locals, damaged->local_count, false);
  add_tail_callers_locals(&ranking, trace);
  add_callees_locals(&ranking);
  choose_suspects(&ranking, trace);
  free(ranking.candidates);
}

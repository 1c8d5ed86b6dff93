// Two witnesses rank the candidates. The bytes give each a prior, and the machine code gives the
// weight of the likeliest write to it. A candidate's score is the product of the two.
#include "coredump/blame/suspect.h"

#include "common/array.h"
#include "coredump/blame/frame_locals.h"
#include "coredump/blame/heap_overflow.h"
#include "coredump/blame/writers.h"
#include "runtime/abi/hooks.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  UNNAMED_BYTES = 32, // more than a compiler spills in a row
};

// These were set by hand, and then checked on the overflows that tests/bench/bench_writers.py tunes
// on.
static const double UNSEEN_WRITER = 0.004;    // stands in for a write that the search has missed
static const double LOST_WRITER = 0.03;       // likewise, where the address has been put in memory
static const double LISTED_IF_IT_FITS = 0.01; // of the best score, if the bytes fit too
static const double LISTED_ANYWAY = 0.15;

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
static bool buffer_fits(const struct candidates *candidates, const struct candidate *other,
                        const struct candidate *best) {
  const struct damaged_frame *damaged = candidates->damaged;
  return candidate_owner(candidates, other)->has_left ||
         other->local.range.end > best->local.range.start || other->evidence > EVIDENCE_TRAIL ||
         best->evidence <= EVIDENCE_RUN_FROM_SCALAR || hook_ran_over(damaged, other->local.range) ||
         may_be_wiped(damaged, other->local.range, best->local.range) ||
         evidence_end_is_alike(damaged, other->local.range);
}

// A variable with no array in it counts only where no buffer below it accounts for its bytes.
static bool also_fits(const struct candidates *candidates, const struct candidate *other,
                      const struct candidate *best) {
  if (other->local.is_buffer)
    return buffer_fits(candidates, other, best);
  if (!other->evidence)
    return false;
  ARRAY_FOR_EACH (buffer, candidates->items, candidates->count)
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

static bool starts_run(const struct candidates *candidates, struct range range) {
  struct sym_local unnamed = {.range = range, .is_buffer = true};
  if (!lies_below_damage(candidates->damaged, range))
    return false;
  enum evidence evidence = evidence_weigh(candidates->damaged, &unnamed, candidates->trail);
  return evidence == EVIDENCE_RUN_FROM_START || evidence == EVIDENCE_NOISE;
}

// Whether the overflow may as well have begun in memory that has no name: from alloca, or a
// temporary, or a local that the debug information leaves out.
static bool may_start_unnamed(const struct candidates *candidates, const struct candidate *best) {
  const struct frame *frame = candidates->damaged->frame;
  if (candidates->allocated_end && !candidate_owner(candidates, best)->is_in_callee) {
    ARRAY_FOR_EACH (candidate, candidates->items, candidates->count)
      if (candidate->has_variable_length)
        return false;
    return best->evidence == EVIDENCE_TRAIL ||
           starts_run(candidates, candidates_allocated_tail(candidates, 0));
  }
  struct range below = {best->local.range.start - UNNAMED_BYTES, best->local.range.start};
  uint64_t size = site_facts(frame->site)->body_size;
  return size && below.start >= frame->cfa - size && !has_name(candidates->damaged, below) &&
         starts_run(candidates, below);
}

// Whether the overflow began lower down: the slot of the call that the frame is making was never
// checked, and is wrong as well.
static bool starts_in_callee(const struct damaged_frame *damaged) {
  const struct frame *frame = damaged->frame;
  uint64_t found;
  if (!damaged->damage.frame || frame->site->exact || frame->in_hook ||
      frame[-1].slots[SHSTK_SLOT_RETURN_ADDRESS].state == SLOT_INTACT ||
      (!frame->gap_before && (frame_was_unwound(frame) || site_returns_by_link(frame[-1].site))))
    return false;
  uint64_t depth = site_callee_slot_depth(frame->site);
  return !depth || !frame_knows(frame, REGISTER_SP) ||
         !target_read_return_address(damaged->engine->target, frame_sp(frame) - depth, &found) ||
         found != frame->site->pc;
}

static struct suspect make_suspect(const struct candidates *candidates,
                                   const struct candidate *candidate) {
  const struct damaged_frame *damaged = candidates->damaged;
  struct suspect suspect = {
      true, damaged->damage.frame - candidate_owner(candidates, candidate)->is_in_callee,
      candidate->local, evidence_proven_end(damaged) - candidate->local.range.end};
  if (candidate->has_variable_length)
    suspect.local.range.start = suspect.local.range.end;
  return suspect;
}

// A function that is inlined twice brings its locals twice.
static bool is_same_declaration(const struct sym_local *a, const struct sym_local *b) {
  return a->line == b->line && strcmp(a->name, b->name) == 0;
}

static void add_other_suspect(const struct candidates *candidates, struct trace *trace,
                              const struct candidate *candidate) {
  if (is_same_declaration(&candidate->local, &trace->suspect.local))
    return;
  ARRAY_FOR_EACH (other, trace->other_suspects, trace->other_suspect_count)
    if (is_same_declaration(&candidate->local, &other->local))
      return;
  candidates->damaged->engine->out_of_memory |= !ARRAY_PUSH(
      trace->other_suspects, trace->other_suspect_count, make_suspect(candidates, candidate));
}

static double score(const struct candidates *candidates, const struct candidate *candidate) {
  const struct writes *writes = &candidate_owner(candidates, candidate)->writes;
  bool may_be_lost = writes->stored & candidate_places(candidates, candidate);
  return candidate->prior * (writes->is_followed
                                 ? MAX(candidate->writer, may_be_lost ? LOST_WRITER : UNSEEN_WRITER)
                                 : 1);
}

static int compare_candidates(const void *left, const void *right, void *context) {
  const struct candidates *candidates = context;
  double a = score(candidates, left), b = score(candidates, right);
  if (a != b)
    return a > b ? -1 : 1;
  return is_likelier(candidates->damaged, right, left) -
         is_likelier(candidates->damaged, left, right);
}

// The search of the code can miss a write, or bound it wrongly, so it never silences the bytes.
static bool is_favoured_by_bytes(const struct candidate *other, const struct candidate *best) {
  bool is_filled_harmlessly = other->writer > 0 && other->writer < HARMLESS_WRITER;
  return other->local.is_buffer && !is_filled_harmlessly && other->evidence >= EVIDENCE_NOISE &&
         other->prior > best->prior && !range_overlaps(other->local.range, best->local.range);
}

// Whether the bytes point to a buffer that none of the writers accounts for.
static bool has_unexplained_suspect(const struct candidates *candidates) {
  ARRAY_FOR_EACH (candidate, candidates->items, candidates->count)
    if (candidate->writer < LEAST_WRITER && is_favoured_by_bytes(candidate, candidates->items))
      return true;
  return false;
}

static void choose_suspects(const struct candidates *candidates, double unnamed,
                            struct trace *trace) {
  const struct candidate *best = candidates->items;
  if (!candidates_have_evidence(candidates) || (!best->evidence && best->writer < LEAST_WRITER))
    return;
  double most = score(candidates, best);
  bool only_best_is_written = best->writer >= LEAST_WRITER && unnamed < most * LISTED_ANYWAY;
  if (unnamed > most || (!only_best_is_written && may_start_unnamed(candidates, best)))
    return;
  trace->suspect = make_suspect(candidates, best);
  ARRAY_FOR_EACH (candidate, candidates->items, candidates->count) {
    double share = score(candidates, candidate) / most;
    if (is_favoured_by_bytes(candidate, best) ||
        (candidate->writer >= LEAST_WRITER && share >= LISTED_ANYWAY) ||
        (share >= LISTED_IF_IT_FITS && also_fits(candidates, candidate, best)))
      add_other_suspect(candidates, trace, candidate);
  }
}

void suspect_find(struct damaged_frame *damaged, struct trace *trace) {
  damaged->local_count = frame_read_locals(damaged->frame, &damaged->locals);
  struct candidates candidates = {.damaged = damaged, .trail = evidence_of_trail(damaged)};
  if (candidates.trail == ANSWER_NO || starts_in_callee(damaged) ||
      overflow_comes_from_heap(damaged))
    return;
  candidates_gather(&candidates, trace);
  struct writers writers = {0};
  writers_weigh(&writers, &candidates, trace);
  double unnamed = writers_apply_priors(&writers, &candidates);
  if (candidates.count) {
    qsort_r(candidates.items, candidates.count, sizeof *candidates.items, compare_candidates,
            &candidates);
    choose_suspects(&candidates, unnamed, trace);
  }
  writers_report(&writers, damaged->engine, trace, !has_unexplained_suspect(&candidates));
  candidates_free(&candidates);
}

#include "coredump/check/suspect.h"

#include "coredump/source/step.h"
#include "symbolize/base/array.h"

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
  bool has_left; // its function made a tail call, so another frame has been built over it
  enum evidence evidence;
};

struct lineup {
  const struct scene *scene;
  enum answer trail;
  uint64_t allocated_end; // where the frame's fixed part begins, if it has another; or 0
  struct candidate *candidates;
  size_t count;
};

// The stack pointer at the end of the prologue, in a function that keeps a frame pointer.
static uint64_t fixed_bottom(const struct code_facts *facts, uint64_t frame_pointer) {
  uint64_t bottom = frame_pointer - facts->fixed_size;
  if (!facts->realigns.alignment || facts->copies_return_address)
    return bottom;
  uint64_t before = frame_pointer + facts->frame_pointer_depth - facts->realigns.size;
  return bottom - before % facts->realigns.alignment;
}

// Locals are placed by the registers of the function's body, which an epilogue has undone.
static struct registers body_registers(const struct frame *frame) {
  struct registers registers = frame_registers(frame);
  const struct code_facts *facts = site_facts(frame->site);
  if (facts->body_size)
    register_set(&registers, REGISTER_SP, frame->cfa - facts->body_size);
  else if (site_is_based_on(frame->site, REGISTER_SP) && facts->keeps_frame_pointer)
    register_forget(&registers, REGISTER_SP);
  uint64_t realigned = frame->cfa ? site_realigned_frame_pointer(frame->site, frame->cfa) : 0;
  if (realigned)
    register_set(&registers, REGISTER_FP, realigned);
  else if (facts->keeps_frame_pointer && site_is_based_on(frame->site, REGISTER_SP))
    register_set(&registers, REGISTER_FP, frame->cfa - facts->frame_pointer_depth);
  // Having realigned beneath its frame pointer, a function counts from the stack pointer or, if
  // that moves, the base pointer.
  if (facts->realigns.alignment && !facts->copies_return_address &&
      register_known(&registers, REGISTER_FP))
    register_set(&registers,
                 facts->allocates ? site_arch(frame->site)->abi.base_pointer : REGISTER_SP,
                 fixed_bottom(facts, registers.value[REGISTER_FP]));
  return registers;
}

static bool lies_beneath_damage(const struct scene *scene, struct range range) {
  const struct target *target = scene->engine->target;
  uint64_t slot = scene->damage.lowest->address;
  return range.start < range.end && range.end <= slot &&
         target_region(target, range.start) == target_region(target, slot);
}

static struct range allocated_tail(const struct lineup *lineup, uint64_t element_size) {
  uint64_t size = MAX(ALLOCATED_TAIL_BYTES, ALLOCATED_TAIL_ELEMENTS * element_size);
  return (struct range){lineup->allocated_end - size, lineup->allocated_end};
}

static size_t read_locals(const struct frame *frame, struct sym_local **locals) {
  struct registers registers = body_registers(frame);
  struct site *site = frame->site;
  return site->file ? sym_file_locals(site->file, site_file_address(site), &site_arch(site)->abi,
                                      &registers, frame->cfa, locals)
                    : 0;
}

static void gather(struct lineup *lineup, const struct sym_local *locals, size_t count,
                   bool has_left) {
  const struct scene *scene = lineup->scene;
  ARRAY_FOR_EACH (local, locals, count) {
    struct candidate candidate = {*local, !range_size(local->range), has_left, EVIDENCE_NONE};
    if (candidate.has_variable_length)
      candidate.local.range = allocated_tail(lineup, local->element_size);
    if (!lies_beneath_damage(scene, candidate.local.range) || (has_left && !local->is_buffer))
      continue;
    candidate.evidence = evidence_weigh(scene, &candidate.local, lineup->trail);
    struct candidate *added = ARRAY_APPEND(lineup->candidates, lineup->count);
    if (added)
      *added = candidate;
    else
      scene->engine->out_of_memory = true;
  }
}

// A function can overwrite its return address and then leave it to another by a tail call. A
// software stack's exit hook would have stopped it first.
static void gather_from_tail_caller(struct lineup *lineup, const struct trace *trace) {
  const struct frame *frame = lineup->scene->frame;
  if (frame->placement == PLACED_BY_HOOK || lineup->scene->damage.frame + 1 == trace->frames.count)
    return;
  struct frame first = {.site = site_callee(frame[1].site), .cfa = frame->cfa};
  if (!first.site || sites_share_function(first.site, frame->site))
    return;
  AUTO_FREE struct sym_local *locals = NULL;
  size_t count = read_locals(&first, &locals);
  gather(lineup, locals, count, true);
}

// A run passes through every buffer above the one that it started in, so the lowest is likeliest.
// Zeros and a mere trail do not show where they started, and the least overrun is then likeliest.
static bool is_likelier(const struct scene *scene, const struct candidate *a,
                        const struct candidate *b) {
  if (a->evidence != b->evidence)
    return a->evidence > b->evidence;
  bool share_place = range_overlaps(a->local.range, b->local.range);
  if (share_place && a->local.in_scope != b->local.in_scope && !scene->frame->site->in_epilogue)
    return a->local.in_scope;
  if (a->evidence == EVIDENCE_TRAIL || a->evidence == EVIDENCE_ZEROS_FROM_START)
    return a->local.range.end > b->local.range.end;
  return a->local.range.start < b->local.range.start;
}

// Whatever lies beneath a buffer that overflowed may merely be full, so no run clears a buffer that
// it passes through. One further down is cleared if it ends in other bytes than those that
// overflowed.
static bool buffer_fits(const struct scene *scene, const struct candidate *other,
                        const struct candidate *best) {
  return other->has_left || other->local.range.end > best->local.range.start ||
         other->evidence > EVIDENCE_TRAIL || best->evidence <= EVIDENCE_RUN_FROM_SCALAR ||
         evidence_of_likeness(scene, other->local.range);
}

// A variable with no array in it counts only where no buffer beneath it accounts for its bytes.
static bool also_fits(const struct lineup *lineup, const struct candidate *other,
                      const struct candidate *best) {
  if (other->local.is_buffer)
    return buffer_fits(lineup->scene, other, best);
  if (!other->evidence)
    return false;
  ARRAY_FOR_EACH (buffer, lineup->candidates, lineup->count)
    if (buffer->local.is_buffer && buffer->evidence > EVIDENCE_RUN_FROM_SCALAR &&
        buffer->local.range.start < other->local.range.end)
      return false;
  return true;
}

static bool has_name(const struct scene *scene, struct range range) {
  ARRAY_FOR_EACH (local, scene->locals, scene->local_count)
    if (range_overlaps(local->range, range))
      return true;
  return false;
}

static bool starts_run(const struct lineup *lineup, struct range range) {
  struct sym_local unnamed = {.range = range, .is_buffer = true};
  if (!lies_beneath_damage(lineup->scene, range))
    return false;
  enum evidence evidence = evidence_weigh(lineup->scene, &unnamed, lineup->trail);
  return evidence == EVIDENCE_RUN_FROM_START || evidence == EVIDENCE_NOISE;
}

// Whether the overflow may as well have begun in memory that has no name: from alloca, or a
// temporary, or a local that the debug information leaves out.
static bool may_start_unnamed(const struct lineup *lineup, const struct candidate *best) {
  const struct frame *frame = lineup->scene->frame;
  if (lineup->allocated_end) {
    ARRAY_FOR_EACH (candidate, lineup->candidates, lineup->count)
      if (candidate->has_variable_length)
        return false;
    return best->evidence == EVIDENCE_TRAIL || starts_run(lineup, allocated_tail(lineup, 0));
  }
  struct range beneath = {best->local.range.start - UNNAMED_BYTES, best->local.range.start};
  uint64_t size = site_facts(frame->site)->body_size;
  return size && beneath.start >= frame->cfa - size && !has_name(lineup->scene, beneath) &&
         starts_run(lineup, beneath);
}

// The slot of the call that the frame is making was not checked, and is wrong as well.
static bool starts_in_callee(const struct scene *scene) {
  const struct frame *frame = scene->frame;
  uint64_t found;
  if (!scene->damage.frame || frame->site->exact || frame->in_hook ||
      frame[-1].slots[SHSTK_SLOT_RETURN_ADDRESS].state == SLOT_INTACT)
    return false;
  uint64_t depth = site_callee_slot_depth(frame->site);
  return !depth || !frame_knows(frame, REGISTER_SP) ||
         !target_read_return_address(scene->engine->target, frame_sp(frame) - depth, &found) ||
         found != frame->site->pc;
}

static struct suspect accuse(const struct scene *scene, const struct candidate *candidate) {
  struct suspect suspect = {true, scene->damage.frame, candidate->local,
                            slot_changed_end(scene->damage.highest) - candidate->local.range.end};
  if (candidate->has_variable_length)
    suspect.local.range.start = suspect.local.range.end;
  return suspect;
}

// A function that is inlined twice brings its locals twice.
static bool is_same_declaration(const struct sym_local *a, const struct sym_local *b) {
  return a->line == b->line && strcmp(a->name, b->name) == 0;
}

static void add_other_suspect(const struct scene *scene, struct trace *trace,
                              const struct candidate *candidate) {
  if (is_same_declaration(&candidate->local, &trace->suspect.local))
    return;
  ARRAY_FOR_EACH (other, trace->other_suspects, trace->other_suspect_count)
    if (is_same_declaration(&candidate->local, &other->local))
      return;
  struct suspect *added = ARRAY_APPEND(trace->other_suspects, trace->other_suspect_count);
  if (added)
    *added = accuse(scene, candidate);
  else
    scene->engine->out_of_memory = true;
}

static void choose(const struct lineup *lineup, struct trace *trace) {
  const struct scene *scene = lineup->scene;
  const struct candidate *best = NULL;
  ARRAY_FOR_EACH (candidate, lineup->candidates, lineup->count)
    if (candidate->evidence && (!best || is_likelier(scene, candidate, best)))
      best = candidate;
  if (!best || may_start_unnamed(lineup, best))
    return;
  trace->suspect = accuse(scene, best);
  ARRAY_FOR_EACH (candidate, lineup->candidates, lineup->count)
    if (also_fits(lineup, candidate, best))
      add_other_suspect(scene, trace, candidate);
}

void suspect_find(struct scene *scene, struct trace *trace) {
  const struct frame *frame = scene->frame;
  struct registers registers = body_registers(frame);
  scene->local_count = read_locals(frame, &scene->locals);
  struct lineup lineup = {.scene = scene, .trail = evidence_of_trail(scene)};
  if (lineup.trail == ANSWER_NO || starts_in_callee(scene))
    return;
  const struct code_facts *facts = site_facts(frame->site);
  if (facts->allocates && register_known(&registers, REGISTER_FP))
    lineup.allocated_end = fixed_bottom(facts, registers.value[REGISTER_FP]);
  gather(&lineup, scene->locals, scene->local_count, false);
  gather_from_tail_caller(&lineup, trace);
  choose(&lineup, trace);
  free(lineup.candidates);
}

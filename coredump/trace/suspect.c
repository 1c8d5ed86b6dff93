#include "coredump/trace/suspect.h"

#include "coredump/target/x86.h"
#include "coredump/trace/pattern.h"
#include "coredump/trace/step.h"
#include "symbolize/base/array.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
  MAX_SAMPLE_BYTES = 1 << 20,
  HOOK_SCRATCH_BYTES = 32,
  TAIL_BYTES = 32, // of a buffer, to learn the pattern from
};

// The damage that starts at the lowest wrong slot and runs on through the frames above it.
struct damage {
  size_t frame;
  const struct slot *lowest, *highest;
  size_t slot_count;
  uint64_t next_intact; // the first return slot above it that is right; 0 if none is
};

struct scene {
  struct engine *engine;
  uint64_t thread_pointer;
  const struct frame *frame;
  struct damage damage;
  struct sym_local *locals;
  size_t local_count;
};

static uint64_t changed_end(const struct slot *slot) {
  uint64_t difference = slot->found ^ slot->expected;
  return slot->address + WORD_BYTES - (difference ? (uint64_t)__builtin_clzll(difference) / 8 : 0);
}

static struct damage measure_damage(const struct frames *frames, size_t first) {
  struct damage damage = {.frame = first};
  for (size_t i = first; i < frames->count && !frames->items[i].is_restorer; i++) {
    const struct slot *slots = frames->items[i].slots;
    for (int kind = SLOT_KINDS - 1; kind >= 0; kind--) { // in order of address
      if (slots[kind].state != SLOT_DAMAGED)
        continue;
      if (damage.highest && slots[kind].address - damage.highest->address > MAX_SAMPLE_BYTES)
        return damage;
      damage.lowest = damage.lowest ?: &slots[kind];
      damage.highest = &slots[kind];
      damage.slot_count++;
    }
    if (slots[SLOT_RETURN_ADDRESS].state == SLOT_INTACT)
      damage.next_intact = slots[SLOT_RETURN_ADDRESS].address;
    if (slots[SLOT_RETURN_ADDRESS].state != SLOT_DAMAGED)
      break;
  }
  return damage;
}

static void ignore(bool *ignored, struct range sample, struct range range) {
  for (uint64_t at = MAX(range.start, sample.start); at < MIN(range.end, sample.end); at++)
    ignored[at - sample.start] = true;
}

// The run that starts at an address, leaving out what was written again after the overflow had
// passed over it: scalars, such as a loop's index, and the words that an exit hook uses.
static struct run run_from(const struct scene *scene, uint64_t start, uint64_t end) {
  struct range sample = range_up_to(start, MAX_SAMPLE_BYTES, end);
  size_t size = range_size(sample);
  AUTO_FREE uint8_t *bytes = malloc(size);
  AUTO_FREE bool *ignored = calloc(size, sizeof *ignored);
  if (!bytes || !ignored || !target_read(scene->engine->target, start, bytes, size))
    return (struct run){.pattern = PATTERN_NONE};
  for (size_t i = 0; i < scene->local_count; i++)
    if (!scene->locals[i].is_buffer && scene->locals[i].range.start > start)
      ignore(ignored, sample, scene->locals[i].range);
  uint64_t top = scene->frame->registers.value[DWARF_RSP];
  if (scene->frame->in_hook) {
    uint64_t scratch = top - WORD_BYTES - RED_ZONE_BYTES;
    ignore(ignored, sample, (struct range){top - WORD_BYTES, top});
    ignore(ignored, sample, (struct range){scratch, scratch + HOOK_SCRATCH_BYTES});
  }
  return pattern_find_run((struct sample){bytes, ignored, size});
}

// Whether one run leads from `start`, inside a buffer, out of it and on to the lowest wrong slot.
// An exploit's filler stops right at the slot, so that counts if there was any of it outside.
static enum pattern run_reaches_slot(const struct scene *scene, uint64_t start,
                                     struct range buffer) {
  const struct slot *slot = scene->damage.lowest;
  struct run run = run_from(scene, start, slot->address + WORD_BYTES);
  uint64_t end = start + run.length;
  uint64_t seen_up_to = slot->address - (scene->frame->in_hook ? WORD_BYTES : 0);
  bool filler = end >= slot->address && seen_up_to > buffer.end && run.pattern != PATTERN_ZEROS;
  // One changed byte passes for text by chance, unless it is the terminator.
  bool by_chance =
      run.pattern == PATTERN_TEXT && changed_end(slot) == slot->address + 1 && (slot->found & 0xff);
  return (end >= changed_end(slot) && !by_chance) || filler ? run.pattern : PATTERN_NONE;
}

// Data with no pattern still leaves a trail: a spoiled canary, or several wrong slots in a row.
static enum answer trail_leads_to_slot(const struct scene *scene) {
  struct target *target = scene->engine->target;
  int64_t offset = site_facts(scene->frame->site)->canary;
  uint64_t canary, found;
  if (offset && target_read_word(target, scene->frame->cfa + (uint64_t)offset, &found) &&
      target_read_word(target, scene->thread_pointer + CANARY_OFFSET, &canary))
    return found == canary ? ANSWER_NO : ANSWER_YES;
  return scene->damage.slot_count > 1 ? ANSWER_YES : ANSWER_UNKNOWN;
}

// The pattern that fills all from an address up to the lowest wrong slot, if one does.
static enum pattern pattern_up_to_slot(const struct scene *scene, uint64_t start) {
  uint64_t end = scene->damage.lowest->address;
  struct run run = run_from(scene, start, end);
  return start + run.length == end ? run.pattern : PATTERN_NONE;
}

// A fill that starts just where the buffer ends is likelier its neighbour's, though the two
// together may read as one text.
static bool has_seam(const struct scene *scene, struct range buffer) {
  return scene->damage.lowest->address - buffer.end >= WORD_BYTES &&
         pattern_up_to_slot(scene, buffer.end) == PATTERN_FILL &&
         pattern_up_to_slot(scene, buffer.end - 1) != PATTERN_FILL;
}

static bool noise_covers_slot(const struct scene *scene, struct range buffer) {
  uint64_t slot = scene->damage.lowest->address;
  return slot - buffer.end >= WORD_BYTES + (scene->frame->in_hook ? WORD_BYTES : 0) &&
         run_from(scene, buffer.start, slot + WORD_BYTES).is_noise;
}

// From the weakest to the strongest.
enum evidence {
  EVIDENCE_NONE,
  EVIDENCE_TRAIL,
  EVIDENCE_NOISE,
  EVIDENCE_RUN_FROM_TAIL,
  EVIDENCE_ZEROS_FROM_START,
  EVIDENCE_RUN_FROM_START,
};

static enum evidence weigh(const struct scene *scene, const struct sym_local *local,
                           enum answer trail) {
  struct range buffer = local->range;
  if (!local->is_buffer || buffer.end > scene->damage.lowest->address)
    return EVIDENCE_NONE;
  enum pattern whole = run_reaches_slot(scene, buffer.start, buffer);
  if (whole && has_seam(scene, buffer))
    return EVIDENCE_RUN_FROM_TAIL;
  if (whole)
    return whole == PATTERN_ZEROS ? EVIDENCE_ZEROS_FROM_START : EVIDENCE_RUN_FROM_START;
  for (uint64_t tail = TAIL_BYTES; tail >= WORD_BYTES / 2; tail /= 2)
    if (tail < range_size(buffer) && run_reaches_slot(scene, buffer.end - tail, buffer))
      return EVIDENCE_RUN_FROM_TAIL;
  if (noise_covers_slot(scene, buffer))
    return EVIDENCE_NOISE;
  return trail == ANSWER_YES ? EVIDENCE_TRAIL : EVIDENCE_NONE;
}

// A run passes through every buffer above the one that it started in, so the lowest is the suspect.
// Zeros and a mere trail do not show where they started, so they accuse only a lone buffer.
static const struct sym_local *choose(const struct scene *scene) {
  enum answer trail = trail_leads_to_slot(scene);
  if (trail == ANSWER_NO)
    return NULL;
  const struct sym_local *best = NULL;
  enum evidence best_evidence = EVIDENCE_NONE;
  bool tied = false;
  ARRAY_FOR_EACH (local, scene->locals, scene->local_count) {
    enum evidence evidence = weigh(scene, local, trail);
    if (!evidence || evidence < best_evidence)
      continue;
    int preference = 1;
    if (evidence == best_evidence && range_overlaps(local->range, best->range))
      preference = local->in_scope - best->in_scope;
    else if (evidence == best_evidence &&
             (evidence == EVIDENCE_RUN_FROM_START || evidence == EVIDENCE_NOISE))
      preference = local->range.start < best->range.start ? 1 : -1;
    else if (evidence == best_evidence)
      preference = 0;
    if (preference > 0) {
      best = local;
      best_evidence = evidence;
      tied = false;
    }
    tied |= preference == 0 && (local->name != best->name || local->line != best->line);
  }
  return tied ? NULL : best;
}

// Locals are placed by the registers of the function's body, which an epilogue has undone.
static struct registers body_registers(const struct frame *frame) {
  struct registers registers = frame->registers;
  const struct code_facts *facts = site_facts(frame->site);
  if (facts->body_size)
    register_set(&registers, DWARF_RSP, frame->cfa - facts->body_size);
  else if (site_is_based_on(frame->site, DWARF_RSP) && facts->keeps_frame_pointer)
    register_forget(&registers, DWARF_RSP);
  if (facts->keeps_frame_pointer && site_is_based_on(frame->site, DWARF_RSP))
    register_set(&registers, DWARF_RBP, frame->cfa - 2 * (uint64_t)WORD_BYTES);
  return registers;
}

static void name_suspect(struct scene *scene, struct trace *trace) {
  const struct frame *frame = scene->frame;
  if (!frame->site->file)
    return;
  struct registers registers = body_registers(frame);
  scene->local_count = sym_file_locals(frame->site->file, site_file_address(frame->site),
                                       &registers, frame->cfa, &scene->locals);
  const struct sym_local *local = choose(scene);
  if (local)
    trace->suspect = (struct suspect){true, scene->damage.frame, *local,
                                      changed_end(scene->damage.highest) - local->range.end};
}

// Past the highest wrong slot, the writes went on for as long as their pattern does. With no
// pattern, they may have gone as far as the next slot that is right.
static uint64_t find_end(const struct scene *scene, const struct trace *trace) {
  const struct slot *highest = scene->damage.highest;
  const struct region *stack = target_region(scene->engine->target, highest->address);
  uint64_t slot_end = highest->address + WORD_BYTES;
  uint64_t limit = scene->damage.next_intact ?: stack ? stack->range.end : slot_end;
  if (limit <= slot_end)
    return slot_end;
  struct run run = run_from(scene, highest->address, limit);
  if (run.length >= WORD_BYTES)
    return highest->address + run.length;
  bool lone_write = !trace->suspect.found && scene->damage.slot_count == 1;
  return lone_write || changed_end(highest) < slot_end ? slot_end : limit;
}

// Registers that were saved in the overwritten range are lost, and stay so in the frames above
// until one of them has its own copy. RBP is spared where the cross-check derived it.
static void forget_lost_registers(struct engine *engine, struct trace *trace, size_t first) {
  uint32_t lost = 0;
  for (size_t i = first; i < trace->frames.count; i++) {
    struct frame *frame = &trace->frames.items[i];
    if (frame->source == SOURCE_SIGNAL_CONTEXT)
      lost = 0;
    if (site_is_based_on(frame->site, DWARF_RBP) && frame->cfa)
      lost &= ~(1U << DWARF_RBP);
    struct sym_caller caller = {0};
    if (frame->site->has_rules && frame->cfa)
      sym_rules_caller(&frame->site->rules, &frame->registers, target_word_reader(engine->target),
                       frame->cfa, &caller);
    frame->registers.known &= ~lost;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
      uint64_t slot = caller.saved_at[number];
      if (!slot || !(CALLEE_SAVED_REGISTERS >> number & 1))
        continue;
      lost &= ~(1U << number);
      if (range_overlaps(trace->overwritten, (struct range){slot, slot + WORD_BYTES}) ||
          frame->slots[SLOT_RETURN_ADDRESS].state == SLOT_DAMAGED)
        lost |= 1U << number;
    }
  }
}

void suspect_find(struct engine *engine, struct trace *trace) {
  struct frame *frames = trace->frames.items;
  size_t first = 0;
  while (!frame_is_damaged(&frames[first]))
    first++;
  struct scene scene = {
      .engine = engine,
      .thread_pointer = trace->thread->thread_pointer,
      .frame = &frames[first],
      .damage = measure_damage(&trace->frames, first),
  };
  if (!scene.damage.lowest || trace->refused.cause == CAUSE_STACK_POINTER)
    return;
  name_suspect(&scene, trace);
  uint64_t start =
      trace->suspect.found ? trace->suspect.local.range.end : scene.damage.lowest->address;
  trace->overwritten = (struct range){start, find_end(&scene, trace)};
  free(scene.locals);

  for (size_t i = first; i < trace->frames.count; i++) {
    uint64_t bottom = frames[i].registers.value[DWARF_RSP];
    struct range extent = {bottom, MAX(frames[i].cfa, bottom + 1)};
    frames[i].overwritten =
        frame_is_damaged(&frames[i]) || range_overlaps(extent, trace->overwritten);
  }
  forget_lost_registers(engine, trace, first);
}

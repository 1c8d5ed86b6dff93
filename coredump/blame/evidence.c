#include "coredump/blame/evidence.h"

#include "common/array.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
  TAIL_BYTES = 32,   // of a buffer, to learn the pattern from
  TAIL_ELEMENTS = 8, // likewise
  NOISE_BYTES = 128, // much more of it would have a pair of zeros by chance
};

// What the program is taken to have written again since the overflow.
enum rewritten {
  REWRITTEN_NOTHING,
  REWRITTEN_SCALARS,
  REWRITTEN_BUFFERS, // also the other buffers, and a terminator at the end of the first
};

struct excerpt {
  struct sample sample;
  struct range range;
  uint8_t *bytes;
  bool *ignored;
};

#define AUTO_EXCERPT __attribute__((cleanup(free_excerpt)))

static void free_excerpt(struct excerpt *excerpt) {
  free(excerpt->bytes);
  free(excerpt->ignored);
}

static void ignore(struct excerpt *excerpt, struct range range) {
  for (uint64_t at = MAX(range.start, excerpt->range.start);
       at < MIN(range.end, excerpt->range.end); at++)
    excerpt->ignored[at - excerpt->range.start] = true;
}

// Its sample is empty if the bytes cannot be read.
static struct excerpt read_excerpt(const struct damaged_frame *damaged, uint64_t start,
                                   uint64_t end, enum rewritten rewritten) {
  struct excerpt excerpt = {.range = range_up_to(start, MAX_SAMPLE_BYTES, end)};
  size_t size = range_size(excerpt.range);
  excerpt.bytes = malloc(size + 1);
  excerpt.ignored = calloc(size + 1, sizeof *excerpt.ignored);
  if (!excerpt.bytes || !excerpt.ignored ||
      !target_read(damaged->engine->target, start, excerpt.bytes, size))
    return excerpt;
  excerpt.sample = (struct sample){excerpt.bytes, excerpt.ignored, size};
  ARRAY_FOR_EACH (local, damaged->locals, damaged->local_count) {
    struct range range = local->range;
    if (range.start > start &&
        rewritten >= (local->is_buffer ? REWRITTEN_BUFFERS : REWRITTEN_SCALARS))
      ignore(&excerpt, range);
    else if (range.start == start && rewritten == REWRITTEN_BUFFERS)
      ignore(&excerpt, (struct range){range.end - MIN(local->element_size, WORD_BYTES), range.end});
  }
  const struct arch *arch = damaged->engine->target->arch;
  for (size_t i = 0; damaged->frame->in_hook && i < ARRAY_LENGTH(arch->hook_writes); i++) {
    uint64_t written = frame_sp(damaged->frame) - arch->hook_writes[i].depth;
    ignore(&excerpt, (struct range){written, written + arch->hook_writes[i].size});
  }
  return excerpt;
}

static struct run find_run(const struct damaged_frame *damaged, uint64_t start, uint64_t end,
                           enum rewritten rewritten) {
  AUTO_EXCERPT struct excerpt excerpt = read_excerpt(damaged, start, end, rewritten);
  return excerpt.sample.size ? pattern_find_run(excerpt.sample) : (struct run){0};
}

struct run evidence_find_run(const struct damaged_frame *damaged, uint64_t start, uint64_t end) {
  return find_run(damaged, start, end, REWRITTEN_SCALARS);
}

uint64_t slot_changed_end(const struct slot *slot) {
  if (slot->written)
    return slot->address + slot->written;
  uint64_t difference = slot->found ^ slot->expected;
  return slot->address + WORD_BYTES - (difference ? (uint64_t)__builtin_clzll(difference) / 8 : 0);
}

static bool has_untouched_byte(const struct damaged_frame *damaged, uint64_t start, uint64_t end,
                               enum rewritten rewritten) {
  // From the byte before, so that a local which starts just here counts as another.
  AUTO_EXCERPT struct excerpt excerpt = read_excerpt(damaged, start - 1, end, rewritten);
  for (size_t i = 1; i < excerpt.sample.size; i++)
    if (!excerpt.ignored[i])
      return true;
  return false;
}

// Whether one run leads from `start`, inside a buffer, out of it and on to the lowest wrong slot.
// An exploit's filler stops right at the slot, so that counts if there was any of it outside.
static enum pattern run_reaches_slot(const struct damaged_frame *damaged, uint64_t start,
                                     struct range buffer, enum rewritten rewritten) {
  const struct slot *slot = damaged->damage.lowest;
  struct run run = find_run(damaged, start, slot->address + WORD_BYTES, rewritten);
  uint64_t end = start + run.length;
  bool filler = end >= slot->address && run.pattern != PATTERN_ZEROS &&
                has_untouched_byte(damaged, buffer.end, slot->address, rewritten);
  // One changed byte passes for text by chance, unless it is the terminator.
  bool by_chance = run.pattern == PATTERN_TEXT && slot_changed_end(slot) == slot->address + 1 &&
                   (slot->found & 0xff);
  return (end >= slot_changed_end(slot) && !by_chance) || filler ? run.pattern : PATTERN_NONE;
}

enum answer evidence_of_trail(const struct damaged_frame *damaged) {
  struct slot canary = frame_read_canary(damaged->engine->target, damaged->thread,
                                         site_facts(damaged->frame->site), damaged->frame->cfa);
  if (canary.state != SLOT_UNCHECKED && canary.address <= damaged->damage.lowest->address)
    return canary.state == SLOT_INTACT ? ANSWER_NO : ANSWER_YES;
  return damaged->damage.slot_count > 1 ? ANSWER_YES : ANSWER_UNKNOWN;
}

// The pattern that fills all from an address up to the lowest wrong slot, if one does.
static enum pattern pattern_up_to_slot(const struct damaged_frame *damaged, uint64_t start) {
  uint64_t end = damaged->damage.lowest->address;
  struct run run = evidence_find_run(damaged, start, end);
  return start + run.length == end ? run.pattern : PATTERN_NONE;
}

// A fill that starts just where the buffer ends is likelier its neighbour's, though the two
// together may read as one text.
static bool fill_starts_at_end(const struct damaged_frame *damaged, struct range buffer) {
  return damaged->damage.lowest->address - buffer.end >= WORD_BYTES &&
         pattern_up_to_slot(damaged, buffer.end) == PATTERN_FILL &&
         pattern_up_to_slot(damaged, buffer.end - 1) != PATTERN_FILL;
}

// One past the lowest wrong slot, or past the frame record if both of its words are wrong.
static uint64_t first_damage_end(const struct damaged_frame *damaged) {
  uint64_t end = damaged->damage.lowest->address + WORD_BYTES;
  bool goes_on = damaged->damage.slot_count > 1 && damaged->damage.highest->address == end;
  return end + (goes_on ? WORD_BYTES : 0);
}

static bool noise_covers_slot(const struct damaged_frame *damaged, struct range buffer) {
  uint64_t end = first_damage_end(damaged);
  uint64_t start = buffer.end - MIN(range_size(buffer), NOISE_BYTES);
  // A structure's first word is often a field of its own.
  start += buffer.end - start >= TAIL_BYTES + WORD_BYTES ? WORD_BYTES : 0;
  uint64_t pushed_since =
      damaged->frame->in_hook ? damaged->engine->target->arch->pushed_by_call : 0;
  return end - WORD_BYTES - buffer.end >= WORD_BYTES + pushed_since &&
         evidence_find_run(damaged, start, end).is_noise;
}

static bool records_reach_slot(const struct damaged_frame *damaged, const struct sym_local *local) {
  uint64_t size = local->element_size, end = local->range.end;
  uint64_t inside = size ? MIN(range_size(local->range) / size, TAIL_ELEMENTS) * size : 0;
  AUTO_EXCERPT struct excerpt excerpt =
      read_excerpt(damaged, end - inside, first_damage_end(damaged), REWRITTEN_SCALARS);
  return excerpt.sample.size > inside && pattern_records_go_on(excerpt.sample, inside, size);
}

enum evidence evidence_weigh(const struct damaged_frame *damaged, const struct sym_local *local,
                             enum answer trail) {
  struct range buffer = local->range;
  // The low bytes of another return address can pass for the end of a run, by chance.
  if (!local->is_buffer && damaged->damage.slot_count == 1 &&
      sites_could_return_to(&damaged->engine->sites, damaged->damage.lowest->found))
    return EVIDENCE_NONE;
  if (!local->is_buffer)
    return run_reaches_slot(damaged, buffer.start, buffer, REWRITTEN_NOTHING) > PATTERN_ZEROS
               ? EVIDENCE_RUN_FROM_SCALAR
               : EVIDENCE_NONE;
  enum pattern whole = run_reaches_slot(damaged, buffer.start, buffer, REWRITTEN_SCALARS);
  if (whole && fill_starts_at_end(damaged, buffer))
    return EVIDENCE_RUN_FROM_TAIL;
  if (whole)
    return whole == PATTERN_ZEROS ? EVIDENCE_ZEROS_FROM_START : EVIDENCE_RUN_FROM_START;
  if (run_reaches_slot(damaged, buffer.start, buffer, REWRITTEN_BUFFERS) > PATTERN_ZEROS)
    return EVIDENCE_BROKEN_RUN;
  if (records_reach_slot(damaged, local))
    return EVIDENCE_RECORDS;
  for (uint64_t tail = TAIL_BYTES; tail >= WORD_BYTES / 2; tail /= 2)
    if (tail < range_size(buffer) &&
        run_reaches_slot(damaged, buffer.end - tail, buffer, REWRITTEN_SCALARS))
      return EVIDENCE_RUN_FROM_TAIL;
  if (noise_covers_slot(damaged, buffer))
    return EVIDENCE_NOISE;
  return trail == ANSWER_YES ? EVIDENCE_TRAIL : EVIDENCE_NONE;
}

// Where the true value of the highest slot is not known, neither is how many of its bytes differ.
uint64_t evidence_proven_end(const struct damaged_frame *damaged) {
  const struct slot *highest = damaged->damage.highest;
  bool is_all_new = highest->found >> 56; // as no address is
  return highest->expected || is_all_new ? slot_changed_end(highest) : highest->address + 1;
}

bool evidence_end_is_alike(const struct damaged_frame *damaged, struct range buffer) {
  uint64_t end = slot_changed_end(damaged->damage.lowest);
  uint64_t beyond = MIN(end - buffer.end, TAIL_BYTES);
  AUTO_EXCERPT struct excerpt tail = read_excerpt(
      damaged, buffer.end - MIN(range_size(buffer), TAIL_BYTES), buffer.end, REWRITTEN_NOTHING);
  AUTO_EXCERPT struct excerpt next =
      read_excerpt(damaged, buffer.end, buffer.end + beyond, REWRITTEN_SCALARS);
  AUTO_EXCERPT struct excerpt last = read_excerpt(damaged, end - beyond, end, REWRITTEN_SCALARS);
  return pattern_are_alike(tail.sample, next.sample) || pattern_are_alike(tail.sample, last.sample);
}

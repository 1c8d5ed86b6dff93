#include "coredump/blame/heap_overflow.h"

#include <string.h>
#include <sys/param.h>

enum {
  SAMPLE_BYTES = 32,
  // Where a stack's start is not known, this much of one filling must lie below its frames, past
  // what has run there since: an exit hook, abort, a signal's frame.
  LEAST_FILLED_BYTES = 2 << 10,
  SEARCH_BYTES = 32 << 10,
};

struct filling {
  uint8_t bytes[SAMPLE_BYTES];
  enum pattern pattern; // PATTERN_NONE for noise
};

// False unless the bytes look like one run of writes.
static bool read_filling(struct target *target, uint64_t address, size_t size,
                         struct filling *filling) {
  if (!target_read(target, address, filling->bytes, size))
    return false;
  struct run run = pattern_find_run((struct sample){filling->bytes, NULL, size});
  filling->pattern = run.length == size ? run.pattern : PATTERN_NONE;
  return filling->pattern || run.is_noise;
}

static bool is_filled_alike(struct target *target, uint64_t address, const struct filling *known) {
  struct filling other;
  if (!read_filling(target, address, SAMPLE_BYTES, &other))
    return false;
  if (known->pattern == PATTERN_FILL && other.pattern == PATTERN_FILL)
    return memchr(other.bytes, known->bytes[0], SAMPLE_BYTES) != NULL;
  return other.pattern == known->pattern;
}

static bool is_filled_below(struct target *target, struct range range,
                            const struct filling *known) {
  uint64_t filled = 0;
  for (uint64_t at = range.start; at + SAMPLE_BYTES <= range.end && filled < LEAST_FILLED_BYTES;
       at += SAMPLE_BYTES)
    filled = is_filled_alike(target, at, known) ? filled + SAMPLE_BYTES : 0;
  return filled >= LEAST_FILLED_BYTES;
}

static bool fills_unused_stack(const struct damaged_frame *damaged, const struct filling *known) {
  struct target *target = damaged->engine->target;
  uint64_t slot = damaged->damage.lowest->address, bottom = MIN(frame_sp(damaged->frame), slot);
  const struct region *mapping = target_region(target, slot);
  struct range home = target_stack_range(target, damaged->thread);
  if (!mapping || !range_size(home))
    return false;
  // A guard reads as zeros, but the header of a block from malloc does not.
  bool may_be_guard = known->pattern == PATTERN_ZEROS && home.start % target->page_size == 0;
  if (range_holds(home, slot))
    return !may_be_guard && home.start >= mapping->range.start + SAMPLE_BYTES &&
           is_filled_alike(target, home.start - SAMPLE_BYTES / 2, known);
  struct range below = {MAX(bottom - MIN(bottom, SEARCH_BYTES), mapping->range.start), bottom};
  return known->pattern != PATTERN_ZEROS && is_filled_below(target, below, known);
}

// The overflow may end within the slot, and a hook may have written just below it since.
bool overflow_comes_from_heap(const struct damaged_frame *damaged) {
  struct target *target = damaged->engine->target;
  uint64_t slot = damaged->damage.lowest->address;
  struct filling known;
  for (uint64_t at = slot - SAMPLE_BYTES; at <= slot; at += WORD_BYTES)
    if (read_filling(target, at, 2 * (size_t)WORD_BYTES, &known) &&
        fills_unused_stack(damaged, &known))
      return true;
  return false;
}

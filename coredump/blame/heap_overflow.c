#include "coredump/blame/heap_overflow.h"

#include <string.h>
#include <sys/param.h>

enum {
  SAMPLE_BYTES = 32,
  // Where a stack's start is not known, this much of one filling must lie below its frames, past
  // what has run there since: an exit hook, abort, a signal's frame.
  LEAST_FILLED_BYTES = 2 << 10,
  SEARCH_BYTES = 32 << 10,
  MOST_FOLLOWED_BYTES = 16 << 20,
  CALLEE_BYTES = 256, // below a buffer, where a call that filled it leaves its return address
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

// An address in a long stretch of the filling, or 0.
static uint64_t find_filled_below(struct target *target, struct range range,
                                  const struct filling *known) {
  uint64_t filled = 0;
  for (uint64_t at = range.start; at + SAMPLE_BYTES <= range.end; at += SAMPLE_BYTES) {
    filled = is_filled_alike(target, at, known) ? filled + SAMPLE_BYTES : 0;
    if (filled >= LEAST_FILLED_BYTES)
      return at;
  }
  return 0;
}

// An address at which the filling lies in stack that no frame has used, or 0.
static uint64_t find_in_unused_stack(const struct damaged_frame *damaged,
                                     const struct filling *known) {
  struct target *target = damaged->engine->target;
  uint64_t slot = damaged->damage.lowest->address, bottom = MIN(frame_sp(damaged->frame), slot);
  const struct region *mapping = target_region(target, slot);
  struct range home = target_stack_range(target, damaged->thread);
  if (!mapping || !range_size(home))
    return 0;
  // A guard reads as zeros, but the header of a block from malloc does not.
  bool may_be_guard = known->pattern == PATTERN_ZEROS && home.start % target->page_size == 0;
  uint64_t edge = home.start - SAMPLE_BYTES / 2;
  bool has_edge = !may_be_guard && home.start >= mapping->range.start + SAMPLE_BYTES;
  if (range_holds(home, slot))
    return has_edge && is_filled_alike(target, edge, known) ? edge : 0;
  struct range below = {MAX(bottom - MIN(bottom, SEARCH_BYTES), mapping->range.start), bottom};
  return known->pattern != PATTERN_ZEROS ? find_filled_below(target, below, known) : 0;
}

// The overflow may end within the slot, and a hook may have written just below it since.
static uint64_t find_far_filling(const struct damaged_frame *damaged, struct filling *known) {
  struct target *target = damaged->engine->target;
  uint64_t slot = damaged->damage.lowest->address, found = 0;
  for (uint64_t at = slot - SAMPLE_BYTES; at <= slot && !found; at += WORD_BYTES)
    if (read_filling(target, at, 2 * (size_t)WORD_BYTES, known))
      found = find_in_unused_stack(damaged, known);
  return found;
}

bool overflow_comes_from_heap(const struct damaged_frame *damaged) {
  struct filling known;
  return find_far_filling(damaged, &known) != 0;
}

static bool has_return_address(struct engine *engine, struct range range) {
  uint64_t word;
  for (uint64_t at = align_down(range.start, WORD_BYTES); at < range.end; at += WORD_BYTES)
    if (target_read_return_address(engine->target, at, &word) &&
        modules_hold_code(&engine->modules, word) && sites_could_return_to(&engine->sites, word))
      return true;
  return false;
}

// Zeros do not show where they start. Where the stack's start is not known, the filling may also be
// a dead frame's own buffer, and then the frames of that function's callees lie just below it.
uint64_t overflow_find_outside_start(const struct damaged_frame *damaged) {
  struct target *target = damaged->engine->target;
  struct filling known;
  uint64_t first = find_far_filling(damaged, &known), start = first;
  if (!first || known.pattern == PATTERN_ZEROS)
    return 0;
  for (uint64_t step = SAMPLE_BYTES; step; step /= 2)
    while (first - start < MOST_FOLLOWED_BYTES && is_filled_alike(target, start - step, &known))
      start -= step;
  bool has_bounds =
      range_holds(target_stack_range(target, damaged->thread), damaged->damage.lowest->address);
  struct range below = {start - CALLEE_BYTES, start};
  return has_bounds || !has_return_address(damaged->engine, below) ? start : 0;
}

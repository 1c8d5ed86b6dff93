#include "coredump/blame/owner.h"

#include "common/array.h"
#include "coredump/blame/frame_locals.h"
#include "coredump/blame/writes/state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct owner owner_open(const struct frame *frame) {
  struct owner owner = {.frame = *frame};
  owner.local_count = frame_read_locals(frame, &owner.locals);
  return owner;
}

void owner_close(struct owner *owner) {
  free(owner->locals);
  writes_free(&owner->writes);
}

static void add_bound(struct places *places, uint64_t address) {
  size_t index = 0;
  while (index <= places->count && places->bounds[index] < address)
    index++;
  if (!index || index > places->count || places->bounds[index] == address ||
      places->count == MAX_PLACES)
    return;
  memmove(&places->bounds[index + 1], &places->bounds[index],
          (++places->count - index) * sizeof *places->bounds);
  places->bounds[index] = address;
}

// Where there are too many locals for each to have a place, the buffers come first.
void owner_find_writes(struct owner *owner, struct engine *engine, struct range damage) {
  const struct frame *frame = &owner->frame;
  const struct code_facts *facts = site_facts(frame->site);
  uint64_t fixed = frame_allocated_end(frame), end = MIN(damage.start, frame->cfa);
  uint64_t size = facts->body_size
                      ?: facts->frame_pointer_depth + facts->fixed_size + facts->realigns.alignment;
  uint64_t start =
      fixed ? fixed - (uint64_t)ALLOCATION_BYTES * MAX_ALLOCATIONS
            : frame->cfa - size - (facts->makes_calls ? 0 : engine->target->arch->red_zone);
  ARRAY_FOR_EACH (local, owner->locals, owner->local_count)
    start = range_size(local->range) ? MIN(start, local->range.start) : start;
  if (start >= end)
    return;
  struct places *places = &owner->writes.places;
  *places = (struct places){{start, end}, .count = 1};
  add_bound(places, fixed);
  for (int buffers = 1; buffers >= 0; buffers--) {
    ARRAY_FOR_EACH (local, owner->locals, owner->local_count) {
      if (local->is_buffer == buffers) {
        add_bound(places, local->range.start);
        add_bound(places, local->range.end);
      }
    }
  }
  writes_find(engine, frame->site, frame->cfa, damage, &owner->writes);
}

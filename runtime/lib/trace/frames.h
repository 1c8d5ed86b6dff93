/* The list of frames that a capture makes, innermost first. */
#ifndef RUNTIME_LIB_TRACE_FRAMES_H
#define RUNTIME_LIB_TRACE_FRAMES_H

#include "runtime/lib/unwind/walk.h"

/* Stands in a list for frames that may be missing. No code can have this address. It is negative,
 * so the vector copies take it for a token. */
#define FRAME_GAP ((void *)UINT64_C(0x9a9a9a9a9a9a9a9a))

struct frames {
  void **items;
  size_t max;
  size_t count; /* of all that were added; those past `max` are not stored */
  bool shows_gaps;
};

static inline void frames_add(struct frames *frames, uintptr_t address) {
  if (frames->count < frames->max)
    frames->items[frames->count] = (void *)address;
  frames->count++;
}

static inline void frames_add_gap(struct frames *frames) {
  if (frames->shows_gaps)
    frames_add(frames, (uintptr_t)FRAME_GAP);
}

static inline size_t frames_room(const struct frames *frames) {
  return frames->count < frames->max ? frames->max - frames->count : 0;
}

static inline size_t frames_stored(const struct frames *frames) {
  return frames->max - frames_room(frames);
}

/* Adds words up to the first token or gap, as far as there is room. Returns how many. */
ALWAYS_INLINE size_t frames_copy(struct frames *frames, const uint64_t *words, size_t count) {
  size_t room = frames_room(frames);
  count =
      arch_copy_entries(frames->items + frames_stored(frames), words, count < room ? count : room);
  frames->count += count;
  return count;
}

#endif

// The inner edge of a gap: what is known of the place where a walk has broken off.
#ifndef COREDUMP_SOURCE_RECOVERY_GAP_H
#define COREDUMP_SOURCE_RECOVERY_GAP_H

#include "coredump/walk/trace.h"

enum {
  FRAME_ALIGNMENT = 16, // of the stack pointer at a call
};

struct gap {
  const struct thread *thread;
  // The last known frame could not be placed, so all that is known is that the gap lies above its
  // stack pointer. That then stands in for `cfa`, and nothing need have been overwritten.
  bool is_open;
  struct graph_function *inner; // the last known frame's; NULL if even that is unknown
  bool has_returned;            // so that frame is gone, and its function unknown
  bool is_stopped;              // the thread itself has found the slot bad, or the frame's canary
  uint64_t cfa;                 // of that frame
  uint64_t slot;                // where it kept its return address
  uint64_t end;                 // no byte from here on is overwritten
  uint64_t frame_pointer;       // that the return has loaded, where there was one; or 0
};

// After the trace's last frame. `has_bad_address` says that the walk ended at a word that cannot be
// that frame's return address. Otherwise the gap is open, unless the frame's code leads to such a
// word.
struct gap gap_find(struct engine *engine, const struct trace *trace, bool has_bad_address);

// The slot from which a return has just taken the last frame's address, if that is where no call
// returns to; else 0. The function that returned has left no trace.
uint64_t gap_slot_of_wild_return(struct engine *engine, const struct trace *trace);

// Whether the kernel has left a signal frame in this part of a stack. The function above one is
// making no call.
bool gap_has_signal_frame(struct engine *engine, struct range range);

#endif

// Where a gap begins: how far ordinary unwinding can be trusted, and what is known of the last
// frame that it gives. An overwrite can leave a word that follows a call, and so can a switch of
// stacks that is half done, so each unwound frame is checked against the call graph.
#ifndef COREDUMP_SOURCE_RECOVERY_GAP_H
#define COREDUMP_SOURCE_RECOVERY_GAP_H

#include "coredump/walk/unwind.h"

// The gap's inner frame is the last one that is known.
struct gap {
  const struct thread *thread;
  // The inner frame could not be placed, so all that is known is that the gap lies above its stack
  // pointer. That then stands in for `cfa`, and nothing need have been overwritten.
  bool is_open;
  struct graph_function *inner; // the inner frame's function; NULL if that is unknown
  bool has_returned;            // it has returned to a wild address, and its function is unknown
  bool is_stopped;              // the program itself has met the bad slot, or the bad canary
  uint64_t cfa;                 // of the inner frame
  uint64_t slot;                // where the inner frame kept its return address
  uint64_t end;                 // no byte from here on is overwritten
};

// As unwind_once, but it adds no frame whose call cannot have led to the last one.
enum unwind_result gap_unwind_once(struct unwinder *unwinder, struct engine *engine,
                                   struct trace *trace);

// Once a walk has ended at a bad address, its frames need a stricter test. This drops the first
// frame from index `first` on that fails it, and all that follow.
void gap_drop_doubtful_frames(struct engine *engine, struct trace *trace, size_t first);

// The gap after the trace's last frame. `has_bad_address` says that the walk ended at a word that
// cannot be that frame's return address. Otherwise the gap is open, unless the frame's code leads
// to such a word.
struct gap gap_find(struct engine *engine, const struct trace *trace, bool has_bad_address);

// Whether the kernel has left a signal frame in this part of a stack. The function above a signal
// frame was interrupted, and is making no call.
bool gap_has_signal_frame(struct engine *engine, struct range range);

#endif

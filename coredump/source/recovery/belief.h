// Whether to believe a frame that ordinary unwinding has given. An overwrite can leave a word that
// follows a call, and so can a switch of stacks that is half done.
#ifndef COREDUMP_SOURCE_RECOVERY_BELIEF_H
#define COREDUMP_SOURCE_RECOVERY_BELIEF_H

#include "coredump/walk/unwind.h"

// As unwind_once, but it adds no frame whose call cannot have led to the last one.
enum unwind_result belief_unwind_once(struct unwinder *unwinder, struct engine *engine,
                                      struct trace *trace);

// For a walk that has ended at a bad address, where less will do to doubt a frame. Drops the first
// doubtful one from index `first` on, and all that follow it.
void belief_drop_doubtful_frames(struct engine *engine, struct trace *trace, size_t first);

#endif

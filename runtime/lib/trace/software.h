/* Traces from a software stack, with the help of unwind rules. All of it is safe in a handler. */
#ifndef RUNTIME_LIB_TRACE_SOFTWARE_H
#define RUNTIME_LIB_TRACE_SOFTWARE_H

#include "runtime/lib/stacks/capture.h"
#include "runtime/lib/unwind/walk.h"

/* Whether each stretch of uninstrumented code, among the first `max` frames from `caller` out,
 * has been seen before with a live entry beyond it. With `learn`, notes that they all have. */
bool shstk_soft_holes_are_known(struct caller caller, struct entries entries, size_t max,
                                bool learn);

/* Copies the entries of the walk's frame and its callers, less those that it proves dead. With
 * `gaps`, which has a flag for each frame, adds the return addresses of the uninstrumented
 * functions between them where they are sure, and elsewhere flags the frame that follows. */
size_t shstk_soft_live_entries(struct walk walk, struct entries entries, bool *gaps, void **frames,
                               size_t max);

#endif

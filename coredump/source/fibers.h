// Stacks that the program has made for itself: those of makecontext, of fibers and of coroutines.
//
// The first function on such a stack was never called. Its return slot holds whatever the program
// put there, or left there, and what lies above is no caller's frame. So a walk that ends there has
// found no damage, and must not go on.
#ifndef COREDUMP_SOURCE_FIBERS_H
#define COREDUMP_SOURCE_FIBERS_H

#include "coredump/walk/step.h"

// Whether this part of a stack lies off the thread's own, or within an array on it.
bool fiber_holds(struct engine *engine, const struct trace *trace, struct range used);

// Whether a stack could begin with the function at this site, as it can only if a pointer may lead
// there.
bool fiber_may_start_in(struct site *site);

// Whether the frame is the first of its stack, given the word that stands for its return address.
// `is_recorded` says that a software stack saw that word there as the function began.
bool fiber_starts_with(struct engine *engine, const struct trace *trace, const struct frame *frame,
                       const struct step *step, bool is_recorded);

#endif

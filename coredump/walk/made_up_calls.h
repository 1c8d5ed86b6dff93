// Return addresses that follow no call instruction, and are sound all the same.
//
// Go's signal handler makes it seem that the interrupted instruction called sigpanic or
// asyncPreempt, and each goroutine starts as if goexit had called it. Assembly code may push the
// address of one of its own labels, or load it into the link register, and then jump.
#ifndef COREDUMP_WALK_MADE_UP_CALLS_H
#define COREDUMP_WALK_MADE_UP_CALLS_H

#include "coredump/walk/step.h"

// Whether the site is in a function with which one of Go's stacks starts. Its CFI does not say so.
bool go_is_outermost(const struct site *site);

// If the step from `site` undoes a call that was made up, returns the caller's site and corrects
// the caller's registers. Otherwise returns NULL.
struct site *made_up_caller(struct engine *engine, const struct site *site, struct step *step);

#endif

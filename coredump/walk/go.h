// Go's runtime makes up calls, so some of its return addresses follow no call instruction. A signal
// handler makes it seem that the interrupted instruction called sigpanic or asyncPreempt, and each
// goroutine starts as if goexit had called it.
#ifndef COREDUMP_WALK_GO_H
#define COREDUMP_WALK_GO_H

#include "coredump/walk/step.h"

// Whether the site is in a function with which one of Go's stacks starts. Its CFI does not say so.
bool go_is_outermost(const struct site *site);

// If the step from `site` undoes a call that was made up, returns the caller's site and corrects
// the caller's registers. Otherwise returns NULL.
struct site *go_made_up_caller(struct engine *engine, const struct site *site, struct step *step);

#endif

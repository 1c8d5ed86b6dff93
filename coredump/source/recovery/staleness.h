// What a survivor's own frame tells of whether its call has long since returned.
#ifndef COREDUMP_SOURCE_RECOVERY_STALENESS_H
#define COREDUMP_SOURCE_RECOVERY_STALENESS_H

#include "coredump/source/recovery/survivors.h"

// Applies the tests that need no weights, and records which one fails. The survivor must unwind,
// its frame must have its canary, and no link on its chain may need a pointer that is never taken.
bool survivor_may_be_live(struct engine *engine, struct survivor *survivor, const struct gap *gap);

// The chance that an ended call would leave this survivor, if its caller is live and is now making
// another call.
double survivor_stale_chance(struct engine *engine, const struct survivor *survivor,
                             const struct gap *gap);

// Whether the function that this call leads to would have saved a register over the survivor. `sp`
// is the stack pointer at the call.
bool survivor_is_under_callee(const struct survivor *survivor, const struct call_site *call,
                              uint64_t sp);

// The same for any frame that is live if `live` is.
bool survivor_is_under_chain(const struct survivor *survivor, const struct survivor *live);

#endif

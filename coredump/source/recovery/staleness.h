// What a survivor's own frame tells of whether its call has long since returned.
#ifndef COREDUMP_SOURCE_RECOVERY_STALENESS_H
#define COREDUMP_SOURCE_RECOVERY_STALENESS_H

#include "coredump/source/recovery/paths.h"
#include "coredump/source/recovery/survivors.h"

// False if it is not proven, or if its frame or a link on its chain cannot be live.
bool survivor_may_be_live(struct engine *engine, const struct survivor *survivor,
                          const struct thread *thread);

// A rough chance that an ended call would leave this survivor, were its caller now busy with
// another call.
double survivor_chance_of_being_left(struct engine *engine, const struct survivor *survivor,
                                     const struct gap *gap);

// Whether the thread's frame pointer leads to a frame record that holds the survivor, and from
// there to the record of the survivor's own frame.
bool survivor_is_in_current_record(struct engine *engine, const struct survivor *survivor,
                                   const struct gap *gap);

// Whether the function that this call leads to would have saved a register over the survivor. `sp`
// is the stack pointer at the call.
bool survivor_is_under_callee(struct engine *engine, const struct survivor *survivor,
                              const struct call_site *call, uint64_t sp);

// The same for any frame that is live if `live` is.
bool survivor_is_under_chain(struct engine *engine, const struct survivor *survivor,
                             const struct survivor *live);

#endif

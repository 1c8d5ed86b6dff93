// Finding, among the survivors, the call by which a thread has entered generated code.
//
// Nothing is overwritten here, so every live return address beyond the gap is still there. But the
// frames of generated code have unknown sizes, and may hold whole chains of stale ones. So this
// starts at the outermost frame, or at a live entry, and goes inwards for as long as each call must
// have led to the next survivor's function, and cannot itself be the entrance.
#ifndef COREDUMP_SOURCE_RECOVERY_ENTRANCE_H
#define COREDUMP_SOURCE_RECOVERY_ENTRANCE_H

#include "coredump/source/recovery/survivors.h"

// Whether the call before this return address may have led to code without CFI, with no frame
// between.
bool entrance_may_be_at(struct site *caller);

// The innermost survivor that is live beyond doubt; or NULL.
const struct survivor *entrance_find(struct engine *engine, struct survivors *survivors);

#endif

// How far the damage in a stack reaches, and what was lost in it.
#ifndef COREDUMP_BLAME_DAMAGE_H
#define COREDUMP_BLAME_DAMAGE_H

#include "coredump/walk/trace.h"

// For a damaged trace: names the suspects if the evidence is there, flags the frames that lie in
// the overwritten range, and forgets the registers that were saved in it.
void damage_assess(struct engine *engine, struct trace *trace);

#endif

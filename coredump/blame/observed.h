// The write that smashed a stack, as a watchpoint saw it in another run of the program.
#ifndef COREDUMP_BLAME_OBSERVED_H
#define COREDUMP_BLAME_OBSERVED_H

#include "coredump/target/run/watch.h"
#include "coredump/walk/trace.h"

// Says what the next run should watch. False if the trace has no slot that was overwritten. The
// process must still exist.
bool observed_plan(struct engine *engine, const struct trace *trace, struct watch_plan *plan);

// Makes the write that spoiled the trace's slot its only writer. False if the watch did not see it.
bool observed_blame(struct engine *engine, struct trace *trace, const struct watch *watch);

#endif

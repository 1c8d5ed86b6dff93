// How likely a write is to be the one that did the damage, by three kinds of evidence: whether it
// can go that far, whether the bytes look like its work, and whether the stack shows it to have
// run.
#ifndef COREDUMP_BLAME_WRITES_WEIGHT_H
#define COREDUMP_BLAME_WRITES_WEIGHT_H

#include "coredump/blame/evidence.h"
#include "coredump/blame/writes/writes.h"

// A write with no known bound, of which nothing else is known, has a weight of 1.
double write_weigh(const struct damaged_frame *damaged, const struct trace *trace,
                   const struct write *write);

#endif

// What the slots of a cross-checked trace add up to.
#ifndef COREDUMP_CHECK_VERDICT_H
#define COREDUMP_CHECK_VERDICT_H

#include "coredump/walk/trace.h"

// Sets the verdict and the coverage. A reason for "unknown" that was given before is kept.
void verdict_give(struct trace *trace);

#endif

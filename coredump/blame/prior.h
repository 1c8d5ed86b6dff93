// How likely the overflow is to have started in some memory, by the bytes alone.
#ifndef COREDUMP_BLAME_PRIOR_H
#define COREDUMP_BLAME_PRIOR_H

#include "coredump/blame/evidence.h"

// It is 1 for a buffer in which one run starts and leads to the damage. Only ratios matter.
double prior_of(const struct damaged_frame *damaged, const struct sym_local *local,
                enum evidence evidence);

#endif

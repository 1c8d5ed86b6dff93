// Why a walk has ended at a word that is no return address. Damage takes evidence of a write: a
// walk that merely fails proves nothing.
#ifndef COREDUMP_SOURCE_RECOVERY_DIAGNOSIS_H
#define COREDUMP_SOURCE_RECOVERY_DIAGNOSIS_H

#include "coredump/source/recovery/resume.h"

enum diagnosis {
  DIAGNOSIS_NONE,
  DIAGNOSIS_OVERWRITTEN,
  DIAGNOSIS_UNLOADED, // the word may be right, and its code gone, as after dlclose
};

// For a gap that is not open, and what the search has found above it.
enum diagnosis diagnose_gap(struct engine *engine, const struct trace *trace, const struct gap *gap,
                            const struct resumption *resumption);

// Whether a library that has since been unloaded can have had code at this address.
bool may_be_unloaded_code(struct engine *engine, uint64_t address);

#endif

// Choosing the anchor beyond a gap: the next entry of a software stack that is surely live. No walk
// leads to it, so other signs must tell it from one that a jump, an exception or another fiber has
// left behind.
#ifndef COREDUMP_SOURCE_ANCHOR_H
#define COREDUMP_SOURCE_ANCHOR_H

#include "coredump/source/entries.h"
#include "coredump/source/recovery/gap.h"

// Its index, or the number of entries if there is none. `is_smashed` says that the stack shows
// signs of damage.
size_t anchor_find(const struct entries *entries, const struct gap *gap, bool is_smashed);

#endif

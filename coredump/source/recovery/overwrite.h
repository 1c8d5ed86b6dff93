// How far an overwrite may have gone, by the look of its bytes. A return address beyond that has
// survived, so a path of calls that needs another one there is ruled out. To err on the long side
// only rules out less.
#ifndef COREDUMP_SOURCE_RECOVERY_OVERWRITE_H
#define COREDUMP_SOURCE_RECOVERY_OVERWRITE_H

#include "coredump/walk/trace.h"

// One past the last byte that may be overwritten, given a return slot that is. At most `limit`.
uint64_t overwrite_find_end(struct engine *engine, uint64_t slot, uint64_t limit);

// Whether this word is text or noise, as a saved register seldom is.
bool overwrite_shows_in(struct engine *engine, uint64_t address);

// Whether it is text.
bool overwrite_is_text(struct engine *engine, uint64_t address);

// Whether an overwrite shows in both words beneath the slot.
bool overwrite_leads_up_to(struct engine *engine, uint64_t slot);

#endif

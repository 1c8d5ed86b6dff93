// How far an overwrite may have gone, by the look of its bytes. This errs on the long side, for
// recovery takes a return address beyond the end to have survived. The report, which knows the
// frames' variables, prefers the end of a pattern.
#ifndef COREDUMP_WALK_OVERWRITE_H
#define COREDUMP_WALK_OVERWRITE_H

#include "coredump/walk/trace.h"

// One past the last byte that may be overwritten, given a return slot that is. At most `limit`.
uint64_t overwrite_find_end(struct engine *engine, uint64_t slot, uint64_t limit);

// Whether the word at this address is text or noise, as a saved register seldom is. A signed return
// address is neither.
bool overwrite_shows_in(struct engine *engine, uint64_t address);

// Whether the word at this address is text.
bool overwrite_is_text(struct engine *engine, uint64_t address);

// Whether an overwrite shows in both words below the slot.
bool overwrite_leads_up_to(struct engine *engine, uint64_t slot);

#endif

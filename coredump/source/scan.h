// Frames in a gap of a software stack's trace. An entry gives a function's caller, but where that
// function itself is stands only on the ordinary stack, in the slot of the call that it is making.
// If that call is of uninstrumented code and the walk has broken off, the slot must be searched
// for.
#ifndef COREDUMP_SOURCE_SCAN_H
#define COREDUMP_SOURCE_SCAN_H

#include "coredump/source/step.h"

// Looks between `floor` and the entry's slot for the return address of the function that owns the
// entry, and on inwards for as long as each call leads straight to the next function. Gives the
// registers of the innermost frame found. A stack is littered with old return addresses, so it
// stops where two would fit.
bool scan_gap(struct engine *engine, uint64_t floor, const struct shadow_entry *entry,
              struct registers *registers);

#endif

// Which function had a frame, where that function has returned or made a tail call, and no shadow
// stack tells. Its last call has left a return address, just below a frame of the right size.
#ifndef COREDUMP_BLAME_DEPARTED_H
#define COREDUMP_BLAME_DEPARTED_H

#include "coredump/walk/trace.h"

// Those return addresses, for a frame with this CFA, from the smallest frame on. Earlier calls at
// the same depth may have left some. Returns how many.
size_t departed_find(struct engine *engine, uint64_t cfa, struct site **sites, size_t room);

#endif

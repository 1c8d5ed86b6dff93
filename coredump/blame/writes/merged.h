// Where two statements end alike, a compiler may keep one copy of that end, and give it the line of
// either. So a write may stand for another line than its own.
#ifndef COREDUMP_BLAME_WRITES_MERGED_H
#define COREDUMP_BLAME_WRITES_MERGED_H

#include "coredump/blame/writes/writes.h"

// The last instruction of each other statement that runs into this one's middle. Returns how many.
size_t merged_find(const struct leg *leg, struct site **sites, size_t room);

#endif

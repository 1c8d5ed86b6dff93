// The dynamic loader's list of the modules that it has loaded, as <link.h> lays it out. The list
// lies in writable memory, so a caller must check each entry against other evidence.
#ifndef COREDUMP_TARGET_LINK_MAP_H
#define COREDUMP_TARGET_LINK_MAP_H

#include "coredump/target/target.h"

// The public start of a struct link_map. All but the first are addresses in the target.
struct link_entry {
  uint64_t bias, name, dynamic, next, previous;
};

// Returns false to end the walk.
typedef bool link_visitor(void *context, const struct link_entry *entry);

// Visits the entries that a module's dynamic section leads to: those of every namespace for an
// executable, and for any lazily bound module its own entry and the later ones. Some may come
// twice. Each takes one from `*allowance`.
void link_map_walk(struct target *target, struct range dynamic, uint64_t bias, size_t *allowance,
                   link_visitor *visit, void *context);

// Whether these bytes of memory seem to hold an entry, or the name of a library.
bool link_map_may_lie_in(const uint8_t *bytes, struct range range);

#endif

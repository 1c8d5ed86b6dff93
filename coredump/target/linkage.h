// What the dynamic loader put in a slot of the global offset table (GOT), for a minidump that lacks
// the table. Calls between modules go through such slots, and the call graph must follow them.
#ifndef COREDUMP_TARGET_LINKAGE_H
#define COREDUMP_TARGET_LINKAGE_H

#include "coredump/target/modules.h"

// The function that the slot leads to, by the modules' files; 0 unless that is certain.
uint64_t linkage_resolve(struct modules *modules, uint64_t slot);

#endif

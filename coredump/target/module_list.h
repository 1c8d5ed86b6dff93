// Grouping a target's mappings into modules.
#ifndef COREDUMP_TARGET_MODULE_LIST_H
#define COREDUMP_TARGET_MODULE_LIST_H

#include "coredump/target/modules.h"

enum {
  MAX_ELF_MODULES = 1 << 14 // whose headers are read before a frame needs them
};

// Fills in an empty list, by address, with the headers that memory has. Opens no file
// unless the target has no mappings.
bool modules_list(struct modules *modules, struct error *error);

#endif

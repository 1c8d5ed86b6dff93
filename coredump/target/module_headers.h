// What a module's ELF headers and allocated notes say.
#ifndef COREDUMP_TARGET_MODULE_HEADERS_H
#define COREDUMP_TARGET_MODULE_HEADERS_H

#include "coredump/target/modules.h"

// Reads them at the module's start: from its file if that is open, else from memory. Leaves
// `segment_count` 0 where they are not there.
void module_read_headers(struct module *module, struct target *target);

#endif

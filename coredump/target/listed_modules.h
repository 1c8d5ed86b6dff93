// The modules of a minidump. Its memory seldom has their ELF headers, but it lists their build IDs.
// So a module's headers come from its file, which is sought when an address in it is first met.
#ifndef COREDUMP_TARGET_LISTED_MODULES_H
#define COREDUMP_TARGET_LISTED_MODULES_H

#include "coredump/target/modules.h"

// Gives the modules what the target's list says of them. It reads the headers of those that may
// hold the runtime's registry, and of the executable.
void listed_modules_describe(struct modules *modules);

// For a module that `awaits_headers`. It warns of nothing, since no frame may need the file.
void listed_module_read_headers(const struct modules *modules, struct module *module);

// For a module whose `headers_are_elsewhere`: says what is wrong with its file, if anything.
void listed_module_warn(const struct modules *modules, const struct module *module);

#endif

// The program's command line. The kernel reads it from the top of the first thread's stack, so an
// overflow that runs on that far replaces it.
#ifndef COREDUMP_TARGET_COMMAND_H
#define COREDUMP_TARGET_COMMAND_H

#include "coredump/target/modules.h"

// If it was overwritten, puts the program's path in its place, or else nothing.
void command_discard_if_overwritten(const struct modules *modules);

#endif

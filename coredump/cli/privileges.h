// Giving up root, for a core_pattern handler that is about to parse another user's data.
#ifndef COREDUMP_CLI_PRIVILEGES_H
#define COREDUMP_CLI_PRIVILEGES_H

#include "common/error.h"

// Becomes USER or USER:GROUP, each a name or a number, for good and with no other groups.
bool privileges_drop(const char *identity, struct error *error);

#endif

// --group: many cores, counted by signature.
#ifndef COREDUMP_CLI_GROUP_H
#define COREDUMP_CLI_GROUP_H

#include "coredump/cli/options.h"

enum exit_status group_cores(const struct options *options);

#endif

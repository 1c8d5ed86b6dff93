// The report of one core, or of one instant of a process.
#ifndef COREDUMP_CLI_SINGLE_H
#define COREDUMP_CLI_SINGLE_H

#include "coredump/cli/options.h"

enum exit_status single_report(const struct options *options);

#endif

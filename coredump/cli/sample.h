// --sample: many instants of a running process.
#ifndef COREDUMP_CLI_SAMPLE_H
#define COREDUMP_CLI_SAMPLE_H

#include "coredump/cli/options.h"

enum exit_status sample_process(const struct options *options);

#endif

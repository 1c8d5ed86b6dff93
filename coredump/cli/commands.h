// The three things that shstk-bt does. Each prints its results and its complaints.
#ifndef COREDUMP_CLI_COMMANDS_H
#define COREDUMP_CLI_COMMANDS_H

#include "coredump/cli/options.h"

enum exit_status single_report(const struct options *options);  // one core, or one instant
enum exit_status group_cores(const struct options *options);    // --group
enum exit_status sample_process(const struct options *options); // --sample

#endif

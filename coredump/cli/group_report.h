// The groups that --group has found, as text and as JSON.
#ifndef COREDUMP_CLI_GROUP_REPORT_H
#define COREDUMP_CLI_GROUP_REPORT_H

#include "common/error.h"
#include "coredump/cli/core_list.h"

struct group {
  char *signature;
  size_t count;

  // The core that is shown: the first with a complete trace, or else the first.
  const struct listed_core *example;
  bool is_complete;
  char *report;
  struct warnings warnings;
};

// Sorts the groups, the largest first, and writes them to standard output.
void groups_print(struct group **groups, size_t count, const struct core_list *cores, bool json);

#endif

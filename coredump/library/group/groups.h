// The state behind <shstk/group.h>. Of a core only its path is kept, and of a group one report.
#ifndef COREDUMP_LIBRARY_GROUP_GROUPS_H
#define COREDUMP_LIBRARY_GROUP_GROUPS_H

#include "common/pool.h"
#include "coredump/include/shstk/group.h"

// Once all are read, each has a failure, or is an input that did not crash, or has a group.
struct listed_core {
  const char *path, *failure;
  size_t group;               // an index that holds until the groups are sorted
  struct shstk_ending ending; // zeroed unless it is an input that did not crash
};

struct group {
  const char *signature;
  const char **cores;
  size_t count;
  bool is_damaged;

  const struct listed_core *example; // the core that the next three describe
  bool is_complete;
  char *report;
  struct warnings warnings;
};

struct shstk_groups {
  struct listed_core *cores, *failures, *uncrashed;
  size_t core_count, failure_count, uncrashed_count;
  struct group *items;
  size_t count;
  bool is_json;
  bool has_inputs; // in place of cores
  struct pool strings;
};

// Lists the file at a path, or all files below a folder by name. What cannot be a core is listed
// with its failure. False if memory runs out.
bool groups_list_cores(struct shstk_groups *groups, const char *path);

#endif

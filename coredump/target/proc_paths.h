// Paths by which this process can open the files that a live one has mapped.
#ifndef COREDUMP_TARGET_PROC_PATHS_H
#define COREDUMP_TARGET_PROC_PATHS_H

#include "coredump/target/target.h"

#include <limits.h>
#include <sys/types.h>

struct proc_root {
  char text[PATH_MAX];
};

// The folder that the paths in its maps start from. False if that is our own root.
bool proc_find_root(pid_t pid, struct proc_root *root);

// Gives a local path to each mapping of a file that has no name: one that was deleted, as by an
// upgrade, or a memfd.
bool proc_find_deleted_files(pid_t tid, struct target *target, struct error *error);

#endif

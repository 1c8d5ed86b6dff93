// A live process's threads, mappings and identity, from /proc. A thread's ID serves for its
// process.
#ifndef COREDUMP_TARGET_PROC_H
#define COREDUMP_TARGET_PROC_H

#include "coredump/target/proc_files.h"
#include "coredump/target/target.h"

#include <stdio.h>
#include <sys/types.h>

// The process's threads, in a new array.
bool proc_list_threads(pid_t pid, pid_t **tids, size_t *count, struct error *error);

// Adds the target's regions and mappings.
bool proc_read_maps(pid_t tid, struct target *target, struct error *error);
// The same from a stream in that format, which it closes.
bool proc_parse_maps(FILE *file, struct target *target, struct error *error);

// Fills in the target's landmarks, process ID, time and command, where they can be read.
void proc_read_identity(pid_t tid, struct target *target);

// Only the landmark of that name; 0 where it cannot be read.
uint64_t proc_read_main_stack(pid_t tid);

#endif

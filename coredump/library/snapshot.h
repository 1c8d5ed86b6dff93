// A snapshot's life: created empty, given a target, collected, finished and closed.
#ifndef COREDUMP_LIBRARY_SNAPSHOT_H
#define COREDUMP_LIBRARY_SNAPSHOT_H

#include "coredump/check/repair.h"
#include "coredump/library/errors.h"
#include "coredump/library/results.h"
#include "coredump/report/words.h"

#include <sys/types.h>

struct shstk_snapshot {
  struct shstk_reader *reader;
  struct shstk_snapshot_options options;
  struct warnings warnings;
  struct analysis *analysis;
  struct core *core; // or NULL; the target owns it
  char *executable;

  bool tried_to_finish;
  struct shstk_trace *traces; // NULL unless that succeeded
  char *signature;            // or NULL
  struct short_text signal_name, signal_code;
  struct repair repair; // the last one
};

// Fills in a new snapshot's target from `input`, and then calls snapshot_collect.
typedef bool snapshot_filler(struct shstk_snapshot *snapshot, const void *input,
                             struct error *error);

// All that the ways of opening share. `tid` is a thread of a live process on this machine, or 0.
struct shstk_snapshot *snapshot_open(struct shstk_reader *reader, pid_t tid, snapshot_filler *fill,
                                     const void *input,
                                     const struct shstk_snapshot_options *options,
                                     struct shstk_error *error);

// The first step of that. `*snapshot` may need closing even if this fails.
bool snapshot_create(struct shstk_reader *reader, pid_t tid,
                     const struct shstk_snapshot_options *options, struct shstk_snapshot **snapshot,
                     struct error *error);

// Closes it, and leaves its warnings with the reader. NULL is ignored.
void snapshot_give_up(struct shstk_snapshot *snapshot);

// Copies the shadow stacks.
bool snapshot_collect(struct shstk_snapshot *snapshot, struct error *error);

// Fails unless the snapshot is finished.
bool snapshot_has_results(const struct shstk_snapshot *snapshot, struct error *error);

#endif

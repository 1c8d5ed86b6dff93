// A snapshot's life: created empty, given a target, collected, finished and closed.
#ifndef COREDUMP_LIBRARY_SNAPSHOT_H
#define COREDUMP_LIBRARY_SNAPSHOT_H

#include "coredump/check/repair.h"
#include "coredump/library/boundary.h"
#include "coredump/library/results.h"
#include "coredump/report/words.h"

#include <sys/types.h>

struct shstk_snapshot {
  struct shstk_reader *reader;
  struct shstk_snapshot_options options;
  struct warnings warnings;
  struct analysis *analysis;
  struct dump_file file;
  char *executable;

  bool tried_to_finish;
  struct shstk_trace *traces; // NULL unless finishing succeeded
  char *signature;            // or NULL
  struct signature_basis basis;
  struct short_text signal_name, signal_code;
  struct repair repair; // the last one
};

// Fills in a new snapshot's target from `input`, and then calls snapshot_collect.
typedef bool snapshot_filler(struct shstk_snapshot *snapshot, const void *input,
                             struct error *error);

// Creates a snapshot, fills it, and finishes it unless it is deferred.
// `tid` is a thread of a live process on this machine, or 0.
struct shstk_snapshot *snapshot_open(struct shstk_reader *reader, pid_t tid, snapshot_filler *fill,
                                     const void *input,
                                     const struct shstk_snapshot_options *options,
                                     struct shstk_error *error);

// Makes a snapshot with an empty target. `*snapshot` may need closing even if this fails.
bool snapshot_create(struct shstk_reader *reader, pid_t tid,
                     const struct shstk_snapshot_options *options, struct shstk_snapshot **snapshot,
                     struct error *error);

// Closes a snapshot, and leaves its warnings with the reader. NULL is ignored.
void snapshot_give_up(struct shstk_snapshot *snapshot);

// Copies the shadow stacks.
bool snapshot_collect(struct shstk_snapshot *snapshot, struct error *error);

// Fails unless the snapshot is finished.
bool snapshot_has_results(const struct shstk_snapshot *snapshot, struct error *error);

// The JSON is made from the public results, so those cannot lack anything that it has.
void json_write_snapshot(FILE *out, const struct shstk_snapshot *snapshot,
                         const struct shstk_report_options *options);

#endif

// What a reader keeps for its snapshots: the files that have been opened, and their indexes.
#ifndef COREDUMP_LIBRARY_READER_H
#define COREDUMP_LIBRARY_READER_H

#include "common/pool.h"
#include "coredump/include/shstk/trace.h"
#include "symbolize/signature.h"
#include "symbolize/symbolize.h"

#include <sys/types.h>

enum {
  DEFAULT_SAMPLE_RATE = 99 // in Hz; just off 100, so that ticks do not keep step with timers
};

struct shstk_reader {
  size_t holders; // the caller, and each open snapshot
  struct sym_options options;
  struct remedies remedies;
  struct ignore_list ignored;
  struct pool strings;
  struct warnings last_warnings; // of the last snapshot that failed to open

  // There is one for this machine's files or the sysroot, and one for each process with a root of
  // its own.
  struct root {
    pid_t pid; // or 0
    struct symbolizer *symbolizer;
  } * roots;
  size_t root_count;
};

// Returns the symbolizer for the live process that has this thread, or given 0 the one for cores.
struct symbolizer *reader_symbolizer(struct shstk_reader *reader, pid_t tid, struct error *error);

#endif

// The standard input of a program that may be run more than once, and must read the same each time.
#ifndef COREDUMP_TARGET_RUN_REPLAY_H
#define COREDUMP_TARGET_RUN_REPLAY_H

#include "coredump/target/run/helper_thread.h"

#include <sys/types.h>

enum replay_kind {
  REPLAY_SHARED, // only the first run has it, as with a terminal
  REPLAY_FILE,   // it is opened for each run
  REPLAY_REWOUND,
  REPLAY_RECORDED, // it is a pipe or a socket, and is passed on through a pipe of our own
};

struct replay {
  enum replay_kind kind;
  const char *path;
  off_t start;
  int record; // a file in memory, or -1
  size_t runs;

  // Of the run that is under way.
  int descriptor; // for the program, or -1 for this process's own
  int feed;
  struct helper_thread feeder;
};

// `path` is NULL for this process's standard input, which is recorded only if `may_repeat`.
bool replay_open(struct replay *replay, const char *path, bool may_repeat, struct error *error);
void replay_close(struct replay *replay);

// These go around each run. Call the second only if the first succeeded.
bool replay_begin(struct replay *replay, struct error *error);
void replay_end(struct replay *replay);

#endif

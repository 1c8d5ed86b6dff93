// What a call writes, and does to its caller's state, where the callee's code is not followed.
#ifndef COREDUMP_BLAME_WRITES_ARGUMENTS_H
#define COREDUMP_BLAME_WRITES_ARGUMENTS_H

#include "coredump/blame/writes/state.h"
#include "coredump/blame/writes/writes.h"

struct arguments {
  const struct arch *arch;
  struct modules *modules;
  struct state *state; // at the call
  struct callee callee;
  void (*add_write)(void *context, struct write write);
  void *context;
};

// The places that the callee can reach through its arguments.
uint64_t arguments_reach(const struct arguments *arguments);

// Forgets what the callee may have changed, and its result.
void arguments_spoil(const struct arguments *arguments);

void arguments_give_to_library(const struct arguments *arguments);
void arguments_give_to_unknown(const struct arguments *arguments);

// The callee may find these places through the heap. Its caller has put the `recent` ones there.
void arguments_add_escaped(const struct arguments *arguments, uint64_t places, uint64_t recent);

#endif

// Cutting a list of writers down to the few that a report gives.
//
// Writes on one line count as one, unless they call different functions. Where too many are left,
// those within one call give way to that call, which is true whichever of them it was. The
// likeliest line always stays.
#ifndef COREDUMP_BLAME_SHORTLIST_H
#define COREDUMP_BLAME_SHORTLIST_H

#include "coredump/walk/trace.h"

struct contender {
  struct writer writer;
  double score;
  size_t least_depth; // of its chain, from the outermost call to the one that declares the buffer
};

struct shortlist {
  struct contender *items;
  size_t count;
};

// Takes over the writer's chain.
void shortlist_add(struct engine *engine, struct shortlist *list, struct contender contender);

// Gives the likeliest to the trace, and frees the list.
void shortlist_finish(struct engine *engine, struct shortlist *list, struct trace *trace,
                      bool may_be_alone);

#endif

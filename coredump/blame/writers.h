// Which writes go to which candidate, and which of them a report names.
#ifndef COREDUMP_BLAME_WRITERS_H
#define COREDUMP_BLAME_WRITERS_H

#include "coredump/blame/candidates.h"

// A write that weighs less than this has some evidence against it, and none for it.
#define LEAST_WRITER 0.04
// One that weighs less than this is bounded by constants, or has several things against it.
#define HARMLESS_WRITER 0.002

struct weighed_write {
  const struct write *write;
  size_t candidate;     // or SIZE_MAX for memory that has no name
  const char *declarer; // the function in which that is declared; or NULL
  double weight;
  double score; // with the prior of that memory
};

struct writers {
  struct weighed_write *items;
  size_t count;
};

// The places, among those of its owner, that a candidate has.
uint64_t candidate_places(const struct candidates *candidates, const struct candidate *candidate);

// Finds and weighs the writes to every owner's frame, and sets each candidate's `writer`.
void writers_weigh(struct writers *writers, struct candidates *candidates,
                   const struct trace *trace);

// Call this once the candidates have their priors, and before they are reordered. It returns the
// best score of a write to memory that has no name.
double writers_apply_priors(struct writers *writers, const struct candidates *candidates);

// Gives the trace its writers, and frees the list. One alone reads as certain.
void writers_report(struct writers *writers, struct engine *engine, struct trace *trace,
                    bool may_be_alone);

#endif

// The memo of paths.c: a hash table of what is known about a function whose frame has a given CFA.
#ifndef COREDUMP_SOURCE_RECOVERY_STATES_H
#define COREDUMP_SOURCE_RECOVERY_STATES_H

#include "coredump/walk/call_graph.h"

struct state {
  uint64_t cfa;
  struct graph_function *function; // NULL stands for whatever a pointer leads to
  double weight;
  bool is_weighed, is_listed;
  struct descent {
    struct call_site *call;
    struct state *callee;
  } * ways; // the calls by which the search has come up here from the inner frame
  size_t way_count;
};

// Starts out zeroed.
struct states {
  struct state **places;
  size_t count, capacity;
};

// Finds a state, or adds a blank one and sets `is_new`. NULL if there is no memory.
struct state *states_get(struct states *states, uint64_t cfa, struct graph_function *function,
                         bool *is_new);

void states_free(struct states *states);

#endif

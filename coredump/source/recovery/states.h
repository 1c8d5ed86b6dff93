// What a search of paths knows of a function whose frame would end at a certain CFA.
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
  } * ways; // down to the inner frame, where the search has come up from that
  size_t way_count;
};

// Starts out zeroed.
struct states {
  struct state **places;
  size_t count, capacity;
};

// Adds a blank one if there is none, and says so. NULL if there is no memory.
struct state *states_get(struct states *states, uint64_t cfa, struct graph_function *function,
                         bool *is_new);

void states_free(struct states *states);

#endif

/* The paths through a function. */
#ifndef RUNTIME_CC_X86_64_GRAPH_H
#define RUNTIME_CC_X86_64_GRAPH_H

#include "common/array.h"
#include "runtime/cc/as/listing.h"

struct edge {
  struct node *node;
  enum {
    EDGE_FALLS,
    EDGE_JUMPS,
    EDGE_BY_TABLE,
    EDGE_UNLIKELY_RETURN, /* of a function that is named like one that never returns */
  } kind;
};

/* The registers that cost a gate less than a store and a load each. */
struct scratch {
  register_set dead;  /* it may change these */
  register_set saved; /* it can load these again from where the CFI says that they are saved */
};

struct node {
  const struct instruction *instruction; /* null in the graph's own two nodes */
  struct edge *in, *out;
  size_t in_count, out_count;
  bool exits; /* by a return or a tail call, perhaps on a condition */

  struct scratch scratch; /* set by scratch_find, for a gate before the instruction */
  bool has_entry;         /* set by placement_find: whether the entry is there as it runs */
  bool is_rare; /* likewise: the compiler has set it aside as cold, or it leads to no exit */
};

/* The first node stands for the caller, and the last for all the jump tables. */
struct graph {
  struct function *function;
  struct node *nodes;
  size_t count;
  bool has_unseen_edges; /* exceptions, computed jumps and the like */
  bool uses_red_zone;
};

#define FOR_EACH_NODE(node, graph) ARRAY_FOR_EACH (node, (graph)->nodes, (graph)->count)

/* Returns COVERAGE_GATES, or why the function must be left as it is. */
enum coverage graph_build(struct graph *graph, struct listing *listing, struct function *function);

void graph_free(struct graph *graph);

/* Whether the node always goes on to the next, and nothing else leads there. */
bool graph_runs_straight_on(const struct node *node);

enum direction {
  FORWARDS,
  BACKWARDS
};

/* Spreads sets of registers along the edges, until nothing changes. `sets` has one for each node:
 * what comes to it from that direction. `pass_on` tells what the node makes of that, and may only
 * give more when it is given more. */
void graph_flow(const struct graph *graph, enum direction direction,
                register_set (*pass_on)(const struct node *, register_set), register_set *sets);

#endif

/* Deciding where in a function its entry must be on the software stack.
 *
 * The entry must be there during each call, and while anything could write over the return address.
 * It is pushed no sooner than one of those is certain to come, so a path that has none pays
 * nothing. In `if (done) return; work();` the push goes after the test, and the early return has no
 * gate. No path pushes twice, unless it goes through rare code. */
#ifndef RUNTIME_CC_X86_64_PLACEMENT_H
#define RUNTIME_CC_X86_64_PLACEMENT_H

#include "runtime/cc/x86_64/graph.h"

/* Sets each node's `has_entry` and `is_rare`. It needs `scratch`. Returns false if the function
 * needs no gates. */
bool placement_find(struct graph *graph);

/* Whether some edge into the node comes from one that differs in `has_entry`. */
bool placement_needs_gate(const struct node *node);

/* Whether the node opens the function, and the caller's edge alone needs a push. That can always
 * stand before the node's labels. */
bool placement_pushes_first(const struct graph *graph, const struct node *node);

#endif

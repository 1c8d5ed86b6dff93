// The call graph backwards: how a function can come to run. The first question about a module
// indexes it, by one pass over its bytes.
#ifndef COREDUMP_WALK_CALLERS_H
#define COREDUMP_WALK_CALLERS_H

#include "coredump/walk/call_graph.h"

// The ways into a function, with any tail calls between the call and the function.
struct ways_in {
  bool by_pointer; // or from another module, or in some way that is not understood
  bool is_orphan;  // nothing names it, as with a cold part that only a jump table leads to
  size_t count;
  struct call_site *calls[]; // the direct ones, in its own module
};

const struct ways_in *callers_of(struct graph_function *function);

enum link {
  LINK_NONE,
  LINK_UNLIKELY, // only by a detour, such as a pointer where none to that function is known
  LINK_POSSIBLE,
  LINK_DIRECT, // the call names that function, or one that jumps to it
};

// How the call that returns to `caller` can have led to the code at `callee`. Every stage asks
// this question here, and the forms below differ only in how much work they do.
enum link callers_link(struct site *caller, struct site *callee);

// The same, but it indexes no module, and so cannot tell UNLIKELY from POSSIBLE.
enum link callers_link_quickly(struct site *caller, struct site *callee);

// Whether the call names that very code, or a PLT stub that leads there. This decodes no function.
bool callers_link_is_direct(struct site *caller, struct site *callee);

// Whether the code rules the link out, firmly enough to doubt a shadow entry.
bool callers_link_is_impossible(struct site *caller, struct site *callee);

#endif

// The call graph backwards: how a routine can come to run. The first question about a module
// indexes it, by one pass over its bytes.
#ifndef COREDUMP_WALK_CALLERS_H
#define COREDUMP_WALK_CALLERS_H

#include "coredump/walk/routines.h"

// These allow for any jumps between the call and the routine.
struct ways_in {
  bool by_pointer; // or from another module, or in some way that is not understood
  bool is_orphan;  // nothing names it, as with a cold part that only a jump table leads to
  size_t count;
  struct call_site *calls[]; // the direct ones, in its own module
};

const struct ways_in *callers_of(struct routines *routines, struct routine *routine);

enum link {
  LINK_NONE,
  LINK_UNLIKELY, // only by a detour, such as a pointer where none to that routine is known
  LINK_POSSIBLE,
  LINK_DIRECT, // the call names that routine, or one that jumps to it
};

// How the call before a return address can have led to the code at a site.
enum link callers_link(struct routines *routines, struct site *caller, struct site *callee);

// The same, but it indexes no module, and so cannot tell UNLIKELY from POSSIBLE.
enum link callers_link_quickly(struct routines *routines, struct site *caller, struct site *callee);

#endif

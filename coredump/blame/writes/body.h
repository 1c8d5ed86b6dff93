// A function's instructions, with those of its cold parts, and the ways between them.
#ifndef COREDUMP_BLAME_WRITES_BODY_H
#define COREDUMP_BLAME_WRITES_BODY_H

#include "coredump/blame/writes/library.h"
#include "coredump/walk/call_graph.h"

// Where a call or a tail call leads.
struct callee {
  const char *name;                       // its symbol; or NULL
  const struct library_function *library; // or NULL: what it is known to do
  struct graph_function *function;        // or NULL: its code, unless that is the system's
  bool is_checked;                        // by _FORTIFY_SOURCE
  bool is_unbound;                        // by the loader, so the call has never been made
};

struct point {
  struct data_effect data;
  struct point *target; // of a jump within the body; or NULL
  struct callee callee;
  bool is_call;  // or a tail call, but not a gate's call of its hook
  bool goes_on;  // to the next point
  bool is_label; // something other than the point before may lead here
  bool is_case;  // nothing does, unless a jump table
  bool by_table; // it may jump to any case
};

struct body {
  struct graph_function *function;
  struct point *points; // in address order
  size_t count;
  struct point *entry;
  bool recurs; // it has been seen to call itself, perhaps through others
};

// NULL if the code cannot be read.
struct body *body_open(struct graph_function *function);
void body_close(struct body *body);

// The callee at this address, as for a call through a pointer whose value is known.
struct callee callee_at(struct sites *sites, uint64_t address);

// The callee whose address the loader has put in this word, if it has.
struct callee callee_through(struct graph_function *caller, uint64_t word);

// The instruction that holds the address, or NULL.
struct point *body_find(const struct body *body, uint64_t address);

// Whether `to` can run after `from`, on a path that does not pass through `avoided`, which may be
// NULL.
bool body_leads_to(const struct body *body, const struct point *from, const struct point *to,
                   const struct point *avoided);

#endif

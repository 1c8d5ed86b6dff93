// The program's call graph, read from its machine code one function at a time, as questions come.
#ifndef COREDUMP_WALK_CALL_GRAPH_H
#define COREDUMP_WALK_CALL_GRAPH_H

#include "coredump/walk/sites.h"

struct call_site {
  struct graph_function *owner;
  uint64_t return_address;
  uint64_t target;               // past any PLT stub; 0 for a call through a pointer
  struct graph_function *callee; // the function at the target, or NULL
  uint64_t frame_size;           // use call_frame_size
  bool size_sought;
  bool is_unbound; // the loader has not yet bound its PLT stub, so the call has never been made
  bool is_of_hook; // it calls a software stack's hook, and is none of the program's own calls
};

struct function_list {
  struct graph_function **items;
  size_t count;
};

// A piece of code as bounds.h finds it. So a function's cold part counts as another function.
struct graph_function {
  struct range range;
  struct module *module;
  struct sites *sites;

  // Filled in by function_read.
  bool is_read, is_understood;
  struct code_facts facts;
  struct call_site *calls;
  size_t call_count;
  uint64_t slot_depth; // of its return address, below the CFA; 0 if it needs no slot
  uint64_t *jumps;     // the targets that lie in other functions
  size_t jump_count;
  bool jumps_by_pointer, jumps_by_table;
  bool is_cold; // it starts with a frame, which another part of its function has built
  bool is_plt;
  bool may_be_stub; // a PLT stub, or the loader's code that binds one: calls go straight past those

  // Filled in by function_jump_closure.
  struct function_list closure;
  size_t closure_call_count;
  bool closure_is_open;   // it may also reach whatever a pointer can lead to
  bool closure_has_table; // a jump table may lead to a cold part that is not listed

  // For callers.c.
  struct ways_in *ways_in;
  size_t last_search;
};

void call_graph_close(struct call_graph *graph);

// NULL where no function is known to hold the address.
struct graph_function *function_at(struct sites *sites, uint64_t address);

static inline struct graph_function *function_of(const struct site *site) {
  return function_at(site->owner, site_address(site));
}

// Where a branch leads in the end, past any PLT stub, or 0 if that is not known.
uint64_t branch_follow(struct modules *modules, const struct branch *branch, bool *is_unbound);

// Decodes the function unless that has been done, and returns it.
struct graph_function *function_read(struct graph_function *function);

// Whether a software stack can have an entry for the frame at this site. The code of a cold part
// does not tell, for its gate is in the rest of its function.
bool site_may_own_entry(struct site *site);

// All the code that can run with this function's return address: the function itself, its cold
// parts, and whatever it reaches by tail calls. Each member has been read.
const struct function_list *function_jump_closure(struct graph_function *function);

bool function_list_holds(const struct function_list *list, const struct graph_function *function);

// Adds the function unless the list holds it. False if there is no memory.
bool function_list_add(struct function_list *list, struct graph_function *function);

// The call that returns to the site. NULL if the site is exact, or its code has no such call.
struct call_site *call_before(const struct site *site);

// From the stack pointer at this call up to its owner's CFA. 0 where that varies, as after alloca.
uint64_t call_frame_size(struct call_site *call);

// How far below that stack pointer the call's return address is kept. With a link register that is
// up to the function which saves it, so it may be unknown: then this is 0. The call may be NULL.
uint64_t call_slot_depth(const struct arch *arch, const struct call_site *call);

// Whether some callee may keep it at this depth, with a link register. The call may be NULL.
bool call_may_have_slot_depth(const struct call_site *call, uint64_t depth);

#endif

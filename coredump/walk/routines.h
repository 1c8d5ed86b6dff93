// The program's call graph, read from its machine code a piece at a time, as questions come.
#ifndef COREDUMP_WALK_ROUTINES_H
#define COREDUMP_WALK_ROUTINES_H

#include "coredump/walk/sites.h"

struct call_site {
  struct routine *owner;
  uint64_t return_address;
  uint64_t target;        // past any PLT stub; 0 for a call through a pointer
  struct routine *callee; // at the target, or NULL
  uint64_t frame_size;    // use call_frame_size
  bool size_sought;
  bool is_unbound; // the loader has not yet bound its stub, so it has not been made
  bool is_of_hook; // of a software stack, and so no part of the program's own calls
};

struct routine_list {
  struct routine **items;
  size_t count;
};

// A stretch of code with unwind rules of its own: a function, or its cold part.
struct routine {
  struct range range;
  struct module *module;

  // Filled in by routine_read.
  bool is_read, is_understood;
  struct call_site *calls;
  size_t call_count;
  uint64_t slot_depth; // of its return address, below the CFA; 0 if it needs no slot
  int64_t canary;      // as in struct code_facts
  uint64_t canary_address;
  uint64_t *jumps; // to other routines
  size_t jump_count;
  bool jumps_by_pointer, jumps_by_table;
  bool never_returns;
  bool is_instrumented; // it calls an entry hook
  bool is_cold;         // it starts with a frame, which another part of its function has built
  bool is_stubs;        // it is a PLT
  bool
      may_be_stub; // a PLT's, or the loader's code that binds one. Calls are taken to go past those

  // Filled in by routine_family.
  struct routine_list family;
  size_t family_call_count;
  bool family_is_open;   // it may also reach whatever a pointer can lead to
  bool family_has_table; // a jump table may lead to a cold part that is not listed

  struct ways_in *ways_in; // see callers.h
};

struct routines {
  struct sites *sites;
  void *tree;
  void *indexes;       // of the modules; see callers.h
  uint64_t bytes_read; // of code, against the bound
  bool gave_up;        // at a bound, so that some answer was vaguer than it might be
};

void routines_close(struct routines *routines);

// NULL where no unwind rules or symbol cover the address.
struct routine *routine_at(struct routines *routines, uint64_t address);

static inline struct routine *routine_of(struct routines *routines, const struct site *site) {
  return routine_at(routines, site->pc - !site->exact);
}

struct routine *routine_read(struct routines *routines, struct routine *routine);

// Whether a software stack can have an entry for it. The routine may be NULL.
bool routine_may_push_entry(struct routines *routines, struct routine *routine);

// All that can run with the same return address as this routine: itself, its cold parts, and what
// it calls by a jump. They have been read.
const struct routine_list *routine_family(struct routines *routines, struct routine *routine);

bool routine_list_holds(const struct routine_list *list, const struct routine *routine);

// Adds it unless it is there. False if there is no memory.
bool routine_list_add(struct routines *routines, struct routine_list *list,
                      struct routine *routine);

// The call that returns here; NULL if there is none, or the code cannot be read.
struct call_site *call_before(struct routines *routines, uint64_t return_address);

// From the stack pointer at this call up to its owner's CFA. 0 where that varies, as after alloca.
uint64_t call_frame_size(struct routines *routines, struct call_site *call);

// How far below that stack pointer the call's return address is kept. With a link register that is
// up to the function which saves it, so it may be unknown: then this is 0. The call may be NULL.
uint64_t call_slot_depth(struct routines *routines, const struct call_site *call);

// Whether it may be kept at this depth, with a link register. The call may be NULL.
bool call_may_have_slot_depth(struct routines *routines, const struct call_site *call,
                              uint64_t depth);

#endif

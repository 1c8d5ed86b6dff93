// The paths of calls that could fill a gap. Such a path leads from a call whose return address is
// known down to the gap's inner frame, and its frames add up to the distance between the two.
//
// The search follows direct calls down from the known call, and up from the inner frame. One call
// through a pointer may join the two halves. Between two such calls there may be any function of
// any module, so that stretch counts as possible, and as unknown.
#ifndef COREDUMP_SOURCE_RECOVERY_PATHS_H
#define COREDUMP_SOURCE_RECOVERY_PATHS_H

#include "coredump/source/recovery/gap.h"

// A call whose return address is known.
struct known_call {
  struct site *site;
  uint64_t slot; // where that address is kept
  uint64_t sp;   // at the call, and so its callee's CFA; 0 where unknown
};

// A frame on some path, or with no `call` an unknown stretch of them.
struct path_step {
  uint64_t sp, cfa;
  struct call_site *call;
};

struct path_steps {
  struct path_step *items;
  size_t count;
};

struct paths;

// NULL if there is no memory.
struct paths *paths_open(struct engine *engine, struct gap gap);
void paths_close(struct paths *paths);

// How likely the call is to have led to the inner frame, if each function were to pick one of its
// calls at random. It is 0 only if no path fits.
double paths_weigh(struct paths *paths, struct known_call call);

// The same for a call whose return address is lost, given its function's CFA.
double paths_weigh_lost_call(struct paths *paths, uint64_t cfa, struct call_site *call);

// Whether any path fits. With `only_direct`, each of its calls must name the next function.
bool paths_exist(struct engine *engine, struct gap gap, struct known_call call, bool only_direct);

// The steps of all the paths that fit, in no order, or none if the search has reached its limit.
// Free the items. Call this only once.
struct path_steps paths_list(struct paths *paths, struct known_call call);

#endif

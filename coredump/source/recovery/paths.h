// The paths of calls that could fill a gap: they lead from a call whose return address is known to
// the last frame that is known, and their frames add up to the distance between the two.
//
// Direct calls are followed down from the first, and up from the second. One call through a pointer
// may join the two halves. Between two such calls there may be any function of any module, so that
// stretch counts as possible, and as unknown.
#ifndef COREDUMP_SOURCE_RECOVERY_PATHS_H
#define COREDUMP_SOURCE_RECOVERY_PATHS_H

#include "coredump/source/recovery/gap.h"

// A call whose return address is known.
struct known_call {
  struct site *site;
  uint64_t slot; // of that address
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

// The steps of all those paths, in no order. None if a bound has been reached. Free the items. This
// can be asked once.
struct path_steps paths_list(struct paths *paths, struct known_call call);

// A rough share of the frames that have at least this size.
static inline double share_of_frames_from(uint64_t size) {
  double ratio = size > 48 ? 48.0 / (double)size : 1;
  return ratio * (ratio + 0.25) / 1.25;
}

#endif

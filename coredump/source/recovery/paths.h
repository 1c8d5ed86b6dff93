// The paths of calls that could fill a gap: they lead from a call whose return address is known to
// the last frame that is known, and their frames add up to the distance between the two.
//
// Direct calls are followed down from the first, and up from the second. One call through a pointer
// may join the two halves. Between two such calls there may be any function of any module, so that
// stretch counts as possible, and as unknown.
#ifndef COREDUMP_SOURCE_RECOVERY_PATHS_H
#define COREDUMP_SOURCE_RECOVERY_PATHS_H

#include "coredump/source/trace.h"

struct gap {
  struct routine *inner; // the last known frame's; NULL if even that is unknown
  uint64_t slot;         // where it kept its return address
  uint64_t end;          // no byte from here on is overwritten
};

// How well the best path fits, the best first.
enum fit {
  FIT_DIRECT,
  FIT_BY_POINTER,
  FIT_LOOSE, // with a stretch that is unknown
  FIT_NONE,
};

// A frame on some path, or with no `call` an unknown stretch of them.
struct path_step {
  uint64_t slot; // that held this return address
  uint64_t own_slot;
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

// For the call whose return address is in this slot. If `steps` is given, the steps of all paths
// that fit are added to it, in no order. That can be asked once.
enum fit paths_from(struct paths *paths, uint64_t slot, struct site *caller,
                    struct path_steps *steps);

#endif

// Choosing the survivor at which a walk resumes. A stale one unwinds as well as a live one, so each
// is asked to account for the gap as well: some path of calls must lead from it to the inner frame.
#ifndef COREDUMP_SOURCE_RECOVERY_RESUME_H
#define COREDUMP_SOURCE_RECOVERY_RESUME_H

#include "coredump/source/recovery/paths.h"
#include "coredump/source/recovery/survivors.h"

struct resumption {
  const struct survivor *first; // that is surely live; or NULL
  struct site *site; // its own, or with other PCs if the overwrite may have changed its low bytes
  bool fits; // some path leads from a survivor to the inner frame
  struct paths *paths; // to be closed. NULL unless no live one can lie beneath `first`
};

// This also sets the gap's end.
struct resumption resume_choose(struct engine *engine, const struct survivors *survivors,
                                struct gap *gap);

#endif

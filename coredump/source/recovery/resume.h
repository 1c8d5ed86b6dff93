// Choosing the survivor at which a walk resumes. A stale one unwinds as well as a live one, so each
// is weighed: by the paths of calls that lead from it to the inner frame, and by how likely it is
// that all those off its chain are stale.
#ifndef COREDUMP_SOURCE_RECOVERY_RESUME_H
#define COREDUMP_SOURCE_RECOVERY_RESUME_H

#include "coredump/source/recovery/paths.h"
#include "coredump/source/recovery/survivors.h"

struct resumption {
  const struct survivor *first; // that is live beyond fair doubt; or NULL
  struct site *site;   // its own, with other PCs if its function may be making another call
  bool has_anchor;     // the survivors end with a software stack's entry
  bool fits;           // some path leads from a survivor to the inner frame
  struct paths *paths; // to be closed. NULL unless no live one can lie beneath `first`
};

// This also sets the gap's end.
struct resumption resume_choose(struct engine *engine, const struct survivors *survivors,
                                struct gap *gap);

#endif

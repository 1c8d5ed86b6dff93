// Choosing the survivor at which a walk resumes, by the model that recover.h describes.
#ifndef COREDUMP_SOURCE_RECOVERY_RESUME_H
#define COREDUMP_SOURCE_RECOVERY_RESUME_H

#include "coredump/source/recovery/paths.h"
#include "coredump/source/recovery/survivors.h"

struct resumption {
  const struct survivor *first; // the lowest that is live beyond fair doubt; or NULL
  struct site *site;   // that survivor's, with other PCs if its function may be making another call
  bool has_anchor;     // the survivors end with a software stack's entry
  bool fits;           // some path leads from a survivor to the inner frame
  struct paths *paths; // to deduce from, and then close; NULL if a lower survivor may be live
};

// This also sets the gap's end, and the survivors' weights.
struct resumption resume_choose(struct engine *engine, struct survivors *survivors,
                                struct gap *gap);

#endif

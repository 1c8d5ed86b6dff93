/* Matching a listing's labels with their uses. */
#ifndef RUNTIME_CC_AS_LABELS_H
#define RUNTIME_CC_AS_LABELS_H

#include "runtime/cc/as/listing.h"

/* A use of a local label other than as the target of a jump. */
struct reference {
  const char *name;
  enum use {
    USE_IN_TABLE_AFTER_JUMP,
    USE_IN_LOOSE_TABLE,
    USE_AS_BASE,
    USE_OTHER
  } use;
};

/* Tells each instruction how it is reached, once the whole file has been read. */
void labels_resolve(struct listing *listing, const struct reference *references, size_t count);

#endif

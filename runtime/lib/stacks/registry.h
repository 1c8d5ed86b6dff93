/* The registry's records. Nothing here takes a lock, for a handler may claim one. */
#ifndef RUNTIME_LIB_STACKS_REGISTRY_H
#define RUNTIME_LIB_STACKS_REGISTRY_H

#include "runtime/abi/registry.h"

/* A claimed record has the tid RECORD_CLAIMED, until its thread sets it.
 * Claiming returns null if there is no memory. */
#define RECORD_CLAIMED (-1)
#define RECORD_RELEASED (-2)
struct shstk_thread *shstk_record_claim(void);
void shstk_record_release(struct shstk_thread *record);

/* What a record's `internal` words hold, so that others can clean up after its thread. */
enum record_resource {
  RECORD_SOFT_STACK,
  RECORD_SIGNAL_STACK,
  RECORD_PROCESS,
};

/* Releases every record but `kept`, with the stacks that we mapped for their threads. */
void shstk_records_release_others(const struct shstk_thread *kept);

#endif

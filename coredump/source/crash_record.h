// The shadow stacks of a minidump, from the crash record that the runtime filled at the signal.
//
// Only the thread that crashed is known to be as it was recorded. The others ran on until the
// reporter stopped them, so their entries count only where their ordinary stacks bear them out.
#ifndef COREDUMP_SOURCE_CRASH_RECORD_H
#define COREDUMP_SOURCE_CRASH_RECORD_H

#include "coredump/source/record_parts.h"
#include "coredump/walk/trace.h"

struct crash_record {
  struct record_parts parts;
  const struct part *crash; // the part of the signal that the dump is of; or NULL
};

// Also gives the target the memory and the thread pointer that the record has. Most targets have no
// record.
void crash_record_read(struct crash_record *record, struct engine *engine);
void crash_record_free(struct crash_record *record);

// Gives the trace its thread's entries, or says why it has none. Returns false if other sources
// should be tried instead. `has_other_source` says that the registry knows the thread.
bool crash_record_collect(const struct crash_record *record, struct engine *engine,
                          struct trace *trace, bool has_other_source);

#endif

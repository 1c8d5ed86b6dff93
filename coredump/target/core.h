// A core file as a target.
#ifndef COREDUMP_TARGET_CORE_H
#define COREDUMP_TARGET_CORE_H

#include "coredump/target/core_headers.h"
#include "coredump/target/core_notes.h"
#include "coredump/target/target.h"

// Memory that the core has bytes for.
struct core_segment {
  struct range range;
  uint64_t file_offset;
  bool writable;
};

struct core {
  const struct target *target;
  struct input *input;
  struct core_headers headers;
  struct core_notes notes;
  struct core_segment *segments; // by address
  size_t segment_count;
  struct stream_memory *streamed; // what was kept of a stream; NULL for a plain file
};

// Fills in an empty target, which from then on owns the input and the result. A core that is cut
// short or partly corrupt opens, with warnings, if it has one thread.
struct core *core_open(struct target *target, struct input *input, struct error *error);

// Where in the file these bytes of memory lie.
bool core_file_offset(const struct core *core, uint64_t address, size_t size, uint64_t *offset);

#endif

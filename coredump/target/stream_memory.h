// What is kept of the memory in a core dump that goes by once, in small chunks. Zero chunks cost a
// bit each. Other chunks are kept within a budget, those that a trace is likely to need first. The
// rest is unknown afterwards.
#ifndef COREDUMP_TARGET_STREAM_MEMORY_H
#define COREDUMP_TARGET_STREAM_MEMORY_H

#include "coredump/target/core.h"

struct stream_memory *stream_memory_open(void);
void stream_memory_close(struct stream_memory *memory);

// Reads one segment, or what there is of it. The target's threads so far say what matters.
bool stream_memory_keep(struct stream_memory *memory, const struct target *target,
                        struct input *input, struct core_segment segment, struct error *error);

// Call after the last segment, before reading.
bool stream_memory_finish(struct stream_memory *memory, struct error *error);

// Reads from one chunk at most. Returns how many bytes were kept.
size_t stream_memory_read(const struct stream_memory *memory, uint64_t address, void *buffer,
                          size_t size);

#endif

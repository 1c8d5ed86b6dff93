// What is kept of a core that goes by once. Zero pages cost a bit each. Other pages are kept within
// a budget, those that a trace is likely to need first. The rest is unknown afterwards.
#ifndef COREDUMP_TARGET_WINDOWS_H
#define COREDUMP_TARGET_WINDOWS_H

#include "coredump/target/core.h"

struct windows *windows_open(void);
void windows_close(struct windows *windows);

// Reads one segment, or what there is of it. The target's threads so far say what matters.
bool windows_keep(struct windows *windows, const struct target *target, struct input *input,
                  struct core_segment segment, struct error *error);

// Call after the last segment, before reading.
bool windows_finish(struct windows *windows, struct error *error);

// Reads from one page at most. Returns how many bytes were kept.
size_t windows_read(const struct windows *windows, uint64_t address, void *buffer, size_t size);

#endif

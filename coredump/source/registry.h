// Reading the runtime's registry. It lies in writable memory, so all of it is distrusted.
#ifndef COREDUMP_SOURCE_REGISTRY_H
#define COREDUMP_SOURCE_REGISTRY_H

#include "coredump/source/trace.h"
#include "coredump/target/registry_layout.h"

struct registry {
  struct shstk_thread *records; // sorted by thread ID
  size_t count;
};

// Reads the records of every copy of the runtime. Most programs have none. Warns of corruption.
void registry_read(struct registry *registry, struct engine *engine);
void registry_free(struct registry *registry);

const struct shstk_thread *registry_find(const struct registry *registry,
                                         const struct thread *thread);

// Copies the entries of the software stack at this address.
void registry_read_software(struct engine *engine, struct trace *trace, uint64_t address);

void registry_read_switch_off(struct shadow *shadow, const struct shstk_thread *record);

// Says that the shadow stack was switched off, where and why. Returns `text`.
const char *registry_describe_switch_off(struct engine *engine, const struct shadow *shadow,
                                         char *text, size_t capacity);

#endif

// Reading the runtime's registry. It lies in writable memory, so all of it is distrusted.
#ifndef COREDUMP_SOURCE_REGISTRY_H
#define COREDUMP_SOURCE_REGISTRY_H

#include "coredump/target/registry_layout.h"
#include "coredump/walk/trace.h"

struct registry {
  struct shstk_thread *records; // sorted by thread ID
  size_t count;
  bool is_faulty; // so it may lack records
};

// Reads the records of every copy of the runtime. Most programs have none. Warns of corruption.
// The records get the thread IDs that the target uses.
void registry_read(struct registry *registry, struct engine *engine);
void registry_free(struct registry *registry);

const struct shstk_thread *registry_find(const struct registry *registry,
                                         const struct thread *thread);

void registry_read_switch_off(struct shadow *shadow, const struct shstk_switched_off *off);

#endif

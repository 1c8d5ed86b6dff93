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

// Copies the entries of the software stack at this address.
void registry_read_software(struct engine *engine, struct trace *trace, uint64_t address);

void registry_read_switch_off(struct shadow *shadow, const struct shstk_thread *record);

enum registry_fault {
  REGISTRY_SOUND,
  REGISTRY_BAD_MAGIC,
  REGISTRY_BAD_VERSION,
  REGISTRY_BAD_HEADER,
  REGISTRY_LOOP,
  REGISTRY_BLOCK_MISSING,
  REGISTRY_STACK_MISSING,
  REGISTRY_BAD_DEPTH,
};

// What follows the name of the faulty thing in a message.
const char *registry_describe_fault(enum registry_fault fault);

#endif

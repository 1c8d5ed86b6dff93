// The runtime's registry, with addresses as integers, since they are another process's.
#ifndef COREDUMP_TARGET_REGISTRY_LAYOUT_H
#define COREDUMP_TARGET_REGISTRY_LAYOUT_H

#define SHSTK_REGISTRY_READER
#include "runtime/abi/registry.h"

#include <stdbool.h>
#include <string.h>

static inline bool header_has_magic(const struct shstk_header *header, const char *magic) {
  return memcmp(header->magic, magic, sizeof header->magic) == 0;
}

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

enum registry_fault registry_check_header(const struct shstk_header *header, const char *magic,
                                          uint64_t address, size_t least_size);

#endif

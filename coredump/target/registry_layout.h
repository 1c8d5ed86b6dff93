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

#endif

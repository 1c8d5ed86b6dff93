#include "coredump/target/registry_layout.h"

const char *registry_describe_fault(enum registry_fault fault) {
  static const char *const descriptions[] = {
      [REGISTRY_BAD_MAGIC] = "is corrupt: its magic number is wrong",
      [REGISTRY_BAD_VERSION] = "is corrupt, or of a later version that needs a newer shstk-bt",
      [REGISTRY_BAD_HEADER] = "is corrupt: its header has the wrong address or size",
      [REGISTRY_LOOP] = "is corrupt: its blocks form a loop",
      [REGISTRY_BLOCK_MISSING] = "is corrupt, or a block of it was not dumped",
      [REGISTRY_STACK_MISSING] = "is not in the core: it is truncated, or the registry is corrupt",
      [REGISTRY_BAD_DEPTH] = "is corrupt: its depth is out of bounds",
  };
  return descriptions[fault];
}

enum registry_fault registry_check_header(const struct shstk_header *header, const char *magic,
                                          uint64_t address, size_t least_size) {
  if (!header_has_magic(header, magic))
    return REGISTRY_BAD_MAGIC;
  if (header->version < 1 || header->version > SHSTK_REGISTRY_VERSION)
    return REGISTRY_BAD_VERSION;
  if (header->self != address || header->size < least_size || address + header->size < address)
    return REGISTRY_BAD_HEADER;
  return REGISTRY_SOUND;
}

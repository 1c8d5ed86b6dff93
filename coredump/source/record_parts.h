// Finding a crash record among a minidump's extra blocks, and splitting it into its parts. All of
// it is distrusted. runtime/abi/crash_record.h has the format.
#ifndef COREDUMP_SOURCE_RECORD_PARTS_H
#define COREDUMP_SOURCE_RECORD_PARTS_H

#include "coredump/target/registry_layout.h"
#include "coredump/target/target.h"

// This comes after registry_layout.h, which asks for addresses as integers.
#include "runtime/abi/crash_record.h"

// Its counts are known to fit the bytes that follow its header.
struct part {
  struct shstk_part header;
  const uint8_t *body;
};

struct record_parts {
  bool has_record;
  struct part *items; // none is empty
  size_t count;
};

// Gathers the parts of every record, for each copy of the runtime has its own. Warns of a record
// that it cannot read. False if memory runs out. The caller frees the items.
bool record_parts_find(struct record_parts *parts, struct target *target);

struct shstk_part_entry part_software_entry(const struct part *part, size_t index);
uint64_t part_hardware_entry(const struct part *part, size_t index);
struct shstk_part_word part_word(const struct part *part, size_t index);

#endif

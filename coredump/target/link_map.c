#include "coredump/target/link_map.h"

#include <elf.h>
#include <string.h>

enum {
  MAX_NAMESPACES = 16,
  MAX_DYNAMIC_BYTES = 16 << 10,
};

// struct r_debug_extended. Version 1 ends before the last field.
struct debugger_interface {
  uint32_t version, padding;
  uint64_t first_entry, breakpoint, state, loader_base, next_namespace;
};

struct walk {
  struct target *target;
  size_t *allowance;
  link_visitor *visit;
  void *context;
};

// 0 if the section has no such tag.
static uint64_t dynamic_value(struct target *target, struct range dynamic, int64_t tag) {
  Elf64_Dyn item;
  dynamic = range_up_to(dynamic.start, MAX_DYNAMIC_BYTES, dynamic.end);
  for (uint64_t at = dynamic.start;
       at < dynamic.end && target_read(target, at, &item, sizeof item) && item.d_tag != DT_NULL;
       at += sizeof item)
    if (item.d_tag == tag)
      return item.d_un.d_val;
  return 0;
}

static void follow(const struct walk *walk, uint64_t address) {
  struct link_entry entry;
  for (; address && *walk->allowance; address = entry.next) {
    --*walk->allowance;
    if (!target_read(walk->target, address, &entry, sizeof entry) ||
        !walk->visit(walk->context, &entry))
      return;
  }
}

void link_map_walk(struct target *target, struct range dynamic, uint64_t bias, size_t *allowance,
                   link_visitor *visit, void *context) {
  struct walk walk = {target, allowance, visit, context};
  struct debugger_interface list;
  uint64_t address = dynamic_value(target, dynamic, DT_DEBUG);
  for (int i = 0; i < MAX_NAMESPACES && address && target_read(target, address, &list, sizeof list);
       i++) {
    follow(&walk, list.first_entry);
    address = list.version >= 2 ? list.next_namespace : 0;
  }
  // The lazy binder finds the module's entry in the second word of the GOT. glibc adds the bias to
  // the addresses in a dynamic section, unless that is read-only.
  uint64_t table = dynamic_value(target, dynamic, DT_PLTGOT);
  if (table && target_read_word(target, table + (table < bias ? bias : 0) + WORD_BYTES, &address))
    follow(&walk, address);
}

// In glibc, an entry's public part is followed by its own address.
bool link_map_may_lie_in(const uint8_t *bytes, struct range range) {
  for (size_t at = 0; at + WORD_BYTES <= range_size(range); at += WORD_BYTES) {
    uint64_t word;
    memcpy(&word, bytes + at, sizeof word);
    if (word == range.start + at - sizeof(struct link_entry))
      return true;
  }
  return memmem(bytes, range_size(range), ".so", strlen(".so")) != NULL;
}

// What the files that read a minidump share.
#ifndef COREDUMP_TARGET_MINIDUMP_PARTS_H
#define COREDUMP_TARGET_MINIDUMP_PARTS_H

#include "coredump/target/minidump/file.h"
#include "coredump/target/target.h"

// Memory that the dump has bytes for, by address.
struct dumped_ranges {
  struct dumped_range {
    struct range range;
    uint64_t file_offset;
  } * items;
  size_t count;
};

struct minidump {
  struct minidump_file file;
  struct dumped_ranges stacks, others; // where both have an address, the stack counts
  uint64_t bytes_claimed;              // by all of those, and by the extra blocks
  bool hides_sanitized_words;
  const uint16_t *register_offsets; // within a context
  uint32_t *contexts;               // where each of the target's threads has its own in the file
  size_t context_count;
};

// memory.c
bool minidump_add_stack(struct minidump *dump, struct md_memory stack, struct error *error);
// Call it after the stacks have been added.
bool minidump_read_memory(struct minidump *dump, struct target *target, struct error *error);
bool minidump_add_extra_stream(struct minidump *dump, struct target *target, struct span bytes,
                               struct error *error);
size_t minidump_read(void *context, uint64_t address, void *buffer, size_t size);
bool minidump_locate_word(const void *dump, uint64_t address, uint64_t *file_offset);

// threads.c: the threads, their stacks and names, and the signal.
bool minidump_read_threads(struct minidump *dump, struct target *target, struct error *error);

// process.c: the modules, the regions and mappings, and who the process was. Call it last.
bool minidump_read_process(struct minidump *dump, struct target *target, struct error *error);

#endif

#include "coredump/source/record_parts.h"

#include "common/array.h"

#include <inttypes.h>
#include <sys/param.h>

// The runtime writes 256 KiB, with fewer than 500 parts.
enum {
  MAX_BYTES = 4 << 20, // of all records together
  MAX_PARTS = 1 << 10,
  MAX_PAGES_SEARCHED = 1 << 14,
};

struct search {
  struct record_parts *parts;
  size_t bytes_left;
  uint32_t newer_version;
  bool is_corrupt, is_cut_short, is_out_of_memory;
};

static size_t entry_bytes(const struct shstk_part *header) {
  return header->kind == SHSTK_KIND_SOFTWARE ? sizeof(struct shstk_part_entry) : WORD_BYTES;
}

struct shstk_part_entry part_software_entry(const struct part *part, size_t index) {
  struct shstk_part_entry entry;
  memcpy(&entry, part->body + index * sizeof entry, sizeof entry);
  return entry;
}

uint64_t part_hardware_entry(const struct part *part, size_t index) {
  uint64_t entry;
  memcpy(&entry, part->body + index * sizeof entry, sizeof entry);
  return entry;
}

struct shstk_part_word part_word(const struct part *part, size_t index) {
  struct shstk_part_word word;
  size_t start = part->header.entry_count * entry_bytes(&part->header);
  memcpy(&word, part->body + start + index * sizeof word, sizeof word);
  return word;
}

static bool is_sound(const struct shstk_part *header) {
  uint64_t entries = (uint64_t)header->entry_count * entry_bytes(header);
  uint64_t words = (uint64_t)header->word_count * sizeof(struct shstk_part_word);
  if (header->role > SHSTK_PART_BYSTANDER || header->kind > SHSTK_KIND_SOFTWARE ||
      sizeof *header + entries + words > header->size)
    return false;
  return header->kind != SHSTK_KIND_HARDWARE ||
         ((header->pointer | header->end) % WORD_BYTES == 0 && header->pointer <= header->end &&
          entries <= header->end - header->pointer);
}

// `held` is how much of the record the dump has.
static void split(struct search *search, const uint8_t *bytes, size_t size, size_t held) {
  struct record_parts *parts = search->parts;
  struct part part;
  for (size_t at = sizeof(struct shstk_record_header); size - at >= sizeof part.header;
       at += part.header.size) {
    if (held - at < sizeof part.header) {
      search->is_cut_short = true;
      return;
    }
    memcpy(&part.header, bytes + at, sizeof part.header);
    part.body = bytes + at + sizeof part.header;
    if (!part.header.size)
      return;
    if (part.header.size < sizeof part.header || part.header.size > size - at ||
        parts->count == MAX_PARTS) {
      search->is_corrupt = true;
      return;
    }
    if (part.header.size > held - at) {
      search->is_cut_short = true;
      return;
    }
    if (part.header.role != SHSTK_PART_EMPTY && !is_sound(&part.header))
      search->is_corrupt = true;
    else if (part.header.role != SHSTK_PART_EMPTY)
      search->is_out_of_memory |= !ARRAY_PUSH(parts->items, parts->count, part);
  }
}

// `address` is 0 for a stream.
static void try_record(struct search *search, const uint8_t *bytes, size_t held, uint64_t address) {
  struct shstk_record_header record;
  const struct shstk_header *header = &record.header;
  if (held < sizeof record)
    return;
  memcpy(&record, bytes, sizeof record);
  if (!header_has_magic(header, SHSTK_CRASH_RECORD_MAGIC))
    return;
  if (header->version > SHSTK_CRASH_RECORD_VERSION) {
    search->newer_version = header->version;
  } else if (!header->version || header->size < sizeof record ||
             header->size > search->bytes_left || (address && header->self != address)) {
    search->is_corrupt = true;
  } else {
    search->bytes_left -= header->size;
    search->parts->has_record = true;
    split(search, bytes, header->size, MIN(held, header->size));
  }
}

static void warn(const struct search *search, struct warnings *warnings) {
  if (search->newer_version)
    warnings_add(warnings,
                 "the crash record is of version %" PRIu32 ", and this shstk-bt reads version %d; "
                 "use a newer one to see its shadow stacks",
                 search->newer_version, SHSTK_CRASH_RECORD_VERSION);
  if (search->is_corrupt)
    warnings_add(warnings, "the crash record is corrupt, so threads may show no shadow stack");
  // A reporter may also keep a few bytes from around each pointer that it sees.
  if (search->is_cut_short && !search->parts->count)
    warnings_add(warnings, "the dump has only the start of the crash record; give the reporter the "
                           "size that shstk_crash_record stores");
}

bool record_parts_find(struct record_parts *parts, struct target *target) {
  struct search search = {parts, .bytes_left = MAX_BYTES};
  size_t pages_left = MAX_PAGES_SEARCHED;
  *parts = (struct record_parts){0};
  ARRAY_FOR_EACH (block, target->extra_blocks, target->extra_block_count) {
    try_record(&search, block->bytes, block->size, block->address);
    // A record starts a page, which may be one of a larger range.
    for (size_t at = SMALLEST_PAGE - block->address % SMALLEST_PAGE;
         block->address && at < block->size && pages_left; at += SMALLEST_PAGE, pages_left--)
      try_record(&search, block->bytes + at, block->size - at, block->address + at);
  }
  warn(&search, target->warnings);
  return !search.is_out_of_memory;
}

// The memory in a minidump: the threads' stacks, and the ranges of its two lists.
#include "common/array.h"
#include "coredump/target/minidump/parts.h"

#include <sys/param.h>

enum {
  MAX_RANGES = 1 << 20, // in each list
  MAX_CLAIMS = 4,       // on each byte of the file, on average; a stack is listed twice
};

// Without a bound, a small file could have its bytes searched a million times.
static bool claim(struct minidump *dump, uint64_t size, struct error *error) {
  dump->bytes_claimed += size;
  return dump->bytes_claimed <= MAX_CLAIMS * dump->file.bytes.size ||
         error_set(error, ERROR_CORRUPT,
                   "its streams and ranges of memory claim the same bytes many times; get a fresh "
                   "copy");
}

// Adds as much as the file has.
static bool add_range(struct minidump *dump, struct dumped_ranges *ranges, uint64_t address,
                      uint64_t offset, uint64_t size, struct error *error) {
  uint64_t present = MIN(size, span_from(dump->file.bytes, offset).size);
  dump->file.is_cut |= present < size;
  if (!offset || address + present <= address) // the header is no memory
    return true;
  return claim(dump, present, error) &&
         (ARRAY_PUSH(ranges->items, ranges->count,
                     (struct dumped_range){{address, address + present}, offset}) ||
          error_no_memory(error));
}

bool minidump_add_stack(struct minidump *dump, struct md_memory stack, struct error *error) {
  return add_range(dump, &dump->stacks, stack.address, stack.location.offset, stack.location.size,
                   error);
}

static bool read_list(struct minidump *dump, struct target *target, struct error *error) {
  struct span items;
  struct md_memory item;
  if (!minidump_list(minidump_stream(&dump->file, STREAM_MEMORY), sizeof item, MAX_RANGES,
                     "ranges of memory", &items, error))
    return false;
  if (items.overrun && !dump->file.is_cut)
    warnings_add(target->warnings, "the minidump's list of memory is corrupt, so only the stacks "
                                   "are read; get a fresh copy");
  while (SPAN_READ(&items, &item))
    if (!add_range(dump, &dump->others, item.address, item.location.offset, item.location.size,
                   error))
      return false;
  return true;
}

static bool read_list64(struct minidump *dump, struct error *error) {
  struct span items = minidump_stream(&dump->file, STREAM_MEMORY64);
  struct md_memory64_header header;
  struct md_memory64 item;
  if (!SPAN_READ(&items, &header))
    return true;
  if (header.count > MAX_RANGES)
    return error_set(error, ERROR_UNSUPPORTED,
                     "it claims more ranges of memory than the limit of %d", MAX_RANGES);
  for (uint64_t at = header.offset; header.count-- && SPAN_READ(&items, &item);) {
    if (!add_range(dump, &dump->others, item.address, at, item.size, error))
      return false;
    if (__builtin_add_overflow(at, item.size, &at))
      break;
  }
  return true;
}

// Sorts the ranges, and drops each that lies within another.
static void index_ranges(struct dumped_ranges *ranges) {
  RANGES_SORT(ranges->items, ranges->count);
  size_t kept = 0;
  for (size_t i = 0; i < ranges->count; i++)
    if (!kept || ranges->items[i].range.end > ranges->items[kept - 1].range.end)
      ranges->items[kept++] = ranges->items[i];
  ranges->count = kept;
}

static const struct dumped_range *find_range(const struct minidump *dump, uint64_t address) {
  return RANGES_FIND(dump->stacks.items, dump->stacks.count, address)
             ?: RANGES_FIND(dump->others.items, dump->others.count, address);
}

static bool add_block(struct target *target, struct extra_block block, struct error *error) {
  return ARRAY_PUSH(target->extra_blocks, target->extra_block_count, block) ||
         error_no_memory(error);
}

bool minidump_add_extra_stream(struct minidump *dump, struct target *target, struct span bytes,
                               struct error *error) {
  return !bytes.size ||
         (claim(dump, bytes.size, error) &&
          add_block(target, (struct extra_block){bytes.bytes, bytes.size, 0}, error));
}

static bool add_extra_ranges(const struct minidump *dump, struct target *target,
                             struct error *error) {
  ARRAY_FOR_EACH (item, dump->others.items, dump->others.count) {
    const struct dumped_range *stack =
        RANGES_FIND(dump->stacks.items, dump->stacks.count, item->range.start);
    struct extra_block block = {dump->file.bytes.bytes + item->file_offset, range_size(item->range),
                                item->range.start};
    if (!(stack && item->range.end <= stack->range.end) && !add_block(target, block, error))
      return false;
  }
  return true;
}

// A signed return address is no pointer to the writer, so it is replaced like any other word.
static void notice_sanitizing(struct minidump *dump, struct target *target) {
  const uint64_t pair[] = {SANITIZED_WORD, SANITIZED_WORD};
  ARRAY_FOR_EACH (stack, dump->stacks.items, dump->stacks.count) {
    if (!memmem(dump->file.bytes.bytes + stack->file_offset, range_size(stack->range), pair,
                sizeof pair))
      continue;
    dump->hides_sanitized_words = target->arch->signature_bits != 0;
    warnings_add(target->warnings,
                 "the minidump's writer has sanitized its stacks, so most of their data reads as "
                 "0x0defaced0defaced; turn that off to see what an overflow wrote");
    return;
  }
}

bool minidump_read_memory(struct minidump *dump, struct target *target, struct error *error) {
  if (!read_list(dump, target, error) || !read_list64(dump, error))
    return false;
  index_ranges(&dump->stacks);
  if (!add_extra_ranges(dump, target, error))
    return false;
  index_ranges(&dump->others);
  notice_sanitizing(dump, target);
  return true;
}

static size_t count_until_sanitized(uint64_t address, const uint8_t *bytes, size_t size) {
  for (size_t at = -address % WORD_BYTES; at + WORD_BYTES <= size; at += WORD_BYTES)
    if (memcmp(bytes + at, &(uint64_t){SANITIZED_WORD}, WORD_BYTES) == 0)
      return at;
  return size;
}

size_t minidump_read(void *context, uint64_t address, void *buffer, size_t size) {
  const struct minidump *dump = context;
  size_t done = 0;
  for (const struct dumped_range *item; done < size && (item = find_range(dump, address + done));) {
    uint64_t within = address + done - item->range.start;
    size_t count = MIN(size - done, range_size(item->range) - within);
    memcpy((char *)buffer + done, dump->file.bytes.bytes + item->file_offset + within, count);
    done += count;
  }
  return dump->hides_sanitized_words ? count_until_sanitized(address, buffer, done) : done;
}

bool minidump_locate_word(const void *dump, uint64_t address, uint64_t *file_offset) {
  const struct dumped_range *item = find_range(dump, address);
  if (!item || item->range.end - address < WORD_BYTES)
    return false;
  *file_offset = item->file_offset + (address - item->range.start);
  return true;
}

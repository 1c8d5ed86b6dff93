/* Copying a software stack into the crash record. An overflow may have run on into thread-local
 * storage, so the entries are counted as a reader of cores would count them. */
#include <string.h>
#include <sys/param.h>

#include "runtime/lib/record/part.h"

static bool is_sound(const struct shstk_soft_stack *shared, uintptr_t address) {
  uintptr_t first = (uintptr_t)shared->first, limit = (uintptr_t)shared->limit;
  return memcmp(shared->header.magic, SHSTK_SOFT_STACK_MAGIC, sizeof shared->header.magic) == 0 &&
         (uintptr_t)shared->header.self == address && address < first && first <= limit &&
         limit - address <= shared->header.size;
}

/* Every slot past the newest entry is 0. Most stacks are shallow, so the search starts low. */
static size_t count_entries(const struct shstk_soft_stack *shared, memory_reader *read) {
  size_t low = 0, high = (size_t)(shared->limit - shared->first);
  while (low < high) {
    size_t index = low + MIN((high - low) / 2, 16 * (low + 1));
    uint64_t slot;
    if (read(&slot, (uintptr_t)&shared->first[index].slot, sizeof slot) && slot)
      low = index + 1;
    else
      high = index;
  }
  return low;
}

bool shstk_part_add_software(struct shstk_part *part, size_t room, uintptr_t stack,
                             memory_reader *read, struct soft_stack *copy) {
  const struct shstk_soft_stack *shared = &copy->shared;
  if (!read(copy, stack, sizeof *copy) || !is_sound(shared, stack))
    return false;
  struct shstk_part_entry *entries = (struct shstk_part_entry *)(part + 1);
  size_t depth = count_entries(shared, read), count = MIN(depth, room / sizeof *entries);
  const soft_entry *top = shared->first + depth;
  static soft_entry batch[PAGE_BYTES / sizeof(soft_entry)];
  for (size_t done = 0; done < count;) {
    size_t left = MIN(count - done, sizeof batch / sizeof *batch);
    if (!read(batch, (uintptr_t)(top - done - left), left * sizeof *batch))
      return false;
    while (left--)
      entries[done++] = (struct shstk_part_entry){
          batch[left].return_address, soft_slot(&batch[left]) | SHSTK_PART_SLOT_UNREAD, 0};
  }
  bool is_full =
      shared->flags & SHSTK_SOFT_OVERFLOWED && (uintptr_t)top == stack + shared->header.size;
  part->kind = SHSTK_KIND_SOFTWARE;
  part->entry_count = (uint32_t)count;
  part->pointer = (uintptr_t)top;
  part->flags = (count < depth ? SHSTK_PART_TRUNCATED : 0) | (is_full ? SHSTK_PART_FULL : 0) |
                (shared->flags & SHSTK_SOFT_RESHUFFLED ? SHSTK_PART_RESHUFFLED : 0);
  return true;
}

void shstk_part_read_slots(struct shstk_part *part, memory_reader *read) {
  struct shstk_part_entry *entries = (struct shstk_part_entry *)(part + 1);
  static uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
  uintptr_t page = 0;
  bool has_page = false;
  for (struct shstk_part_entry *entry = entries; entry < entries + part->entry_count; entry++) {
    uintptr_t slot = entry->slot & ~(uint64_t)SHSTK_PART_SLOT_UNREAD;
    if (slot - page >= PAGE_BYTES) {
      page = slot & ~(PAGE_BYTES - 1);
      has_page = read(words, page, sizeof words);
    }
    if (has_page && slot % sizeof *words == 0) {
      entry->slot = slot;
      entry->found = words[(slot - page) / sizeof *words];
    }
  }
  /* A reader of the core would take this copy for the source of an overflow's bytes. */
  memset(words, 0, sizeof words);
}

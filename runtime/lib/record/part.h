/* Filling one thread's part of the crash record. Only one thread at a time may be in these. */
#ifndef RUNTIME_LIB_RECORD_PART_H
#define RUNTIME_LIB_RECORD_PART_H

#include "runtime/abi/crash_record.h"
#include "runtime/lib/stacks/soft.h"

/* Copies memory that may be unmapped, or returns false. */
typedef bool memory_reader(void *to, uintptr_t from, size_t size);

static inline size_t part_entry_bytes(const struct shstk_part *part) {
  return part->kind == SHSTK_KIND_SOFTWARE ? sizeof(struct shstk_part_entry) : sizeof(uint64_t);
}

static inline size_t part_used_bytes(const struct shstk_part *part) {
  return sizeof *part + part->entry_count * part_entry_bytes(part) +
         part->word_count * sizeof(struct shstk_part_word);
}

/* Adds the newest entries of a software stack, in no more than `room` bytes, with their slots
 * unread. Leaves a copy of the stack's header in `copy`. Returns false if that is unsound. */
bool shstk_part_add_software(struct shstk_part *part, size_t room, uintptr_t stack,
                             memory_reader *read, struct soft_stack *copy);

/* Fills in what the slots of those entries hold. */
void shstk_part_read_slots(struct shstk_part *part, memory_reader *read);

/* Finds what shstk_part_add_self will need, and cannot look up in a handler. */
void shstk_part_prepare(void);

/* Records the calling thread in a part that has its size, IDs and signal. `record` may be null.
 * Unless it is `thorough`, this reads few entries and nothing of the ordinary stack. */
void shstk_part_add_self(struct shstk_part *part, const struct shstk_thread *record,
                         const ucontext_t *context, bool thorough);

/* Records another thread in a part that has its IDs, in at most `room` bytes. Returns how many it
 * took, or 0 if the thread was running or cannot be read. */
uint32_t shstk_part_add_bystander(struct shstk_part *part, size_t room,
                                  const struct shstk_thread *record);

#endif

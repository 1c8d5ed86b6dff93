/* A list of free blocks that takes no lock, so that it serves in handlers and across fork.
 *
 * The blocks are aligned to 128 bytes and never unmapped. The head counts its changes, so that a
 * block that was taken and given back meanwhile cannot fool a thread that is taking it. */
#ifndef RUNTIME_LIB_SYS_FREE_LIST_H
#define RUNTIME_LIB_SYS_FREE_LIST_H

#include "runtime/lib/sys/system.h"

#define FREE_LIST_ALIGNMENT_BITS 7
#define FREE_LIST_COUNT_BITS (64 - ARCH_MAPPED_BITS + FREE_LIST_ALIGNMENT_BITS)

struct free_list {
  uint64_t head;
};

static inline char *free_list_first(uint64_t head) {
  return (char *)(head >> FREE_LIST_COUNT_BITS << FREE_LIST_ALIGNMENT_BITS);
}

static inline bool free_list_replace(struct free_list *list, uint64_t *head, const void *first) {
  uint64_t changed = (uintptr_t)first >> FREE_LIST_ALIGNMENT_BITS << FREE_LIST_COUNT_BITS |
                     ((*head + 1) & ((1 << FREE_LIST_COUNT_BITS) - 1));
  return __atomic_compare_exchange_n(&list->head, head, changed, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE);
}

/* The list keeps its link in the word at offset `link` of each free block. */
static inline void free_list_give(struct free_list *list, void *block, size_t link) {
  uint64_t head = __atomic_load_n(&list->head, __ATOMIC_RELAXED);
  do
    __atomic_store_n((char **)((char *)block + link), free_list_first(head), __ATOMIC_RELAXED);
  while (!free_list_replace(list, &head, block));
}

static inline void *free_list_take(struct free_list *list, size_t link) {
  uint64_t head = __atomic_load_n(&list->head, __ATOMIC_ACQUIRE);
  char *block;
  while (
      (block = free_list_first(head)) &&
      !free_list_replace(list, &head, __atomic_load_n((char **)(block + link), __ATOMIC_RELAXED)))
    continue;
  return block;
}

#endif

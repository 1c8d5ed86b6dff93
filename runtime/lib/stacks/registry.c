#include "runtime/lib/stacks/registry.h"

#include <errno.h>
#include <string.h>

#include "runtime/abi/shstk.h"
#include "runtime/lib/stacks/signal_stack.h"
#include "runtime/lib/stacks/soft.h"
#include "runtime/lib/sys/free_list.h"
#include "runtime/lib/sys/pool.h"

_Static_assert(sizeof(struct shstk_registry) == SHSTK_BLOCK_ALIGNMENT, "a block is one page");
_Static_assert(SHSTK_NOTE_REGISTRY == 1, "the type in the note below");

#define BLOCK_HEADER(block)                                                                        \
  {                                                                                                \
    .magic = SHSTK_REGISTRY_MAGIC, .version = SHSTK_REGISTRY_VERSION, .self = (block),             \
    .size = sizeof(struct shstk_registry)                                                          \
  }

__attribute__((aligned(SHSTK_BLOCK_ALIGNMENT))) struct shstk_registry shstk_registry = {
    .header = BLOCK_HEADER(&shstk_registry),
};

/* The note must be fixed at link time, so it names this module's own definition. */
extern struct shstk_registry shstk_registry_here __attribute__((alias("shstk_registry")));
__asm__(".pushsection .note.shstk, \"a\", @note\n"
        ".p2align 2\n"
        ".long 6, 4, 1\n"
        ".asciz \"" SHSTK_NOTE_OWNER "\"\n"
        ".p2align 2\n"
        ".long shstk_registry_here - .\n"
        ".popsection");

/* A static program that only reads the registry needs the constructor too. See sys/process.h. */
__asm__(".globl shstk_process");

/* The records that have been released. Those of the newest block are given out in turn. */
#define LINK offsetof(struct shstk_thread, internal)
static struct free_list released;
static struct shstk_registry *newest = &shstk_registry;
static size_t block_count = 1;

static struct shstk_registry *next_block(struct shstk_registry *block) {
  return __atomic_load_n(&block->next, __ATOMIC_ACQUIRE);
}

static bool take_over(struct shstk_thread *record, int32_t tid) {
  return __atomic_load_n(&record->tid, __ATOMIC_RELAXED) == tid &&
         __atomic_compare_exchange_n(&record->tid, &tid, RECORD_CLAIMED, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_RELAXED);
}

void shstk_record_release(struct shstk_thread *record) {
  __atomic_store_n(&record->tid, RECORD_RELEASED, __ATOMIC_RELAXED);
  signal_fence();
  memset((char *)record + sizeof record->tid, 0, sizeof *record - sizeof record->tid);
  free_list_give(&released, record, LINK);
}

static void release_with_stacks(struct shstk_thread *record) {
  shstk_soft_stack_close((struct soft_stack *)record->internal[RECORD_SOFT_STACK]);
  shstk_signal_stack_unmap((char *)record->internal[RECORD_SIGNAL_STACK]);
  shstk_record_release(record);
}

void shstk_records_release_others(const struct shstk_thread *kept) {
  for (struct shstk_registry *block = &shstk_registry; block; block = next_block(block)) {
    for (int i = 0; i < SHSTK_THREADS_PER_BLOCK; i++) {
      struct shstk_thread *record = &block->threads[i];
      if (record != kept && record->tid > 0)
        release_with_stacks(record);
      else if (record != kept && record->tid == RECORD_CLAIMED)
        shstk_record_release(record);
    }
  }
}

/* A thread can end without running our destructor, as by a bare exit system call. After a bare
 * clone, a live thread's record can name another process; it is left alone. */
static bool reap_dead_threads(void) {
  long pid = SYSCALL(SYS_getpid);
  bool any = false;
  for (struct shstk_registry *block = &shstk_registry; block; block = next_block(block)) {
    for (int i = 0; i < SHSTK_THREADS_PER_BLOCK; i++) {
      struct shstk_thread *record = &block->threads[i];
      int32_t tid = __atomic_load_n(&record->tid, __ATOMIC_ACQUIRE);
      if (tid > 0 && record->internal[RECORD_PROCESS] == (uint64_t)pid &&
          SYSCALL(SYS_tgkill, pid, tid, 0) == -ESRCH && take_over(record, tid)) {
        release_with_stacks(record);
        any = true;
      }
    }
  }
  return any;
}

/* Another thread may be doing the same. Either way, `newest` has moved on if this returns true. */
static bool append_block(struct shstk_registry *last) {
  if (!next_block(last)) {
    struct shstk_registry *block = shstk_pool_take(sizeof *block), *none = NULL;
    if (!block)
      return false;
    memset(block, 0, sizeof *block);
    block->header = (struct shstk_header)BLOCK_HEADER(block);
    if (__atomic_compare_exchange_n(&last->next, &none, block, false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED))
      __atomic_fetch_add(&block_count, 1, __ATOMIC_RELAXED);
    else
      shstk_pool_give(block, sizeof *block);
  }
  __atomic_compare_exchange_n(&newest, &last, next_block(last), false, __ATOMIC_RELEASE,
                              __ATOMIC_RELAXED);
  return true;
}

struct shstk_thread *shstk_record_claim(void) {
  for (;;) {
    struct shstk_thread *record = free_list_take(&released, LINK);
    if (record) {
      record->internal[0] = 0;
      __atomic_store_n(&record->tid, RECORD_CLAIMED, __ATOMIC_RELAXED);
      return record;
    }
    struct shstk_registry *last = __atomic_load_n(&newest, __ATOMIC_ACQUIRE);
    for (int i = 0; i < SHSTK_THREADS_PER_BLOCK; i++)
      if (take_over(&last->threads[i], 0))
        return &last->threads[i];
    /* Reaping only as the size doubles keeps its cost for each thread constant. */
    size_t blocks = __atomic_load_n(&block_count, __ATOMIC_RELAXED);
    bool reap = (blocks & (blocks - 1)) == 0;
    if (!(reap && reap_dead_threads()) && !append_block(last))
      return NULL;
  }
}

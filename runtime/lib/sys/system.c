#include "runtime/lib/sys/system.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>

void *shstk_map_with(size_t size, int protection) {
  long address =
      SYSCALL(SYS_mmap, 0, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return address < 0 ? NULL : (void *)address;
}

void *shstk_map(size_t size) {
  return shstk_map_with(size, PROT_READ | PROT_WRITE);
}

void shstk_unmap(void *memory, size_t size) {
  if (memory)
    SYSCALL(SYS_munmap, memory, size);
}

void *shstk_map_guarded(size_t size) {
  char *guard = shstk_map_with(size + 2 * GUARD_BYTES, PROT_NONE);
  if (!guard)
    return NULL;
  char *memory = guard + GUARD_BYTES;
  if (SYSCALL(SYS_mprotect, memory, size, PROT_READ | PROT_WRITE) < 0) {
    shstk_unmap_guarded(memory, size);
    return NULL;
  }
  /* A few pages of it are used. One huge page would cost each thread megabytes. */
  SYSCALL(SYS_madvise, memory, size, MADV_NOHUGEPAGE);
  return memory;
}

void shstk_unmap_guarded(void *memory, size_t size) {
  shstk_unmap((char *)memory - GUARD_BYTES, size + 2 * GUARD_BYTES);
}

static bool probe(uintptr_t address) {
  /* The kernel compares the word, and then wakes and moves no waiter. Few sandboxes forbid futexes,
   * and Valgrind has nothing to say of this use. */
  uintptr_t word = address & ~(uintptr_t)(sizeof(uint32_t) - 1);
  long result = SYSCALL(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word, 0);
  return result == 0 || result == -EAGAIN;
}

static uintptr_t known_start, known_size;

void shstk_readable_declare(uintptr_t start, size_t size) {
  known_start = start;
  __atomic_store_n(&known_size, size, __ATOMIC_RELEASE);
}

bool shstk_readable(uintptr_t address) {
  size_t size = __atomic_load_n(&known_size, __ATOMIC_ACQUIRE);
  return address - known_start < size || (address >= PAGE_BYTES && probe(address));
}

bool shstk_can_probe(void) {
  static const uint32_t word;
  return !shstk_has_filters || probe((uintptr_t)&word);
}

bool shstk_range_readable(uintptr_t start, size_t size) {
  uintptr_t last = start + size - 1;
  return shstk_readable(start) && (last / PAGE_BYTES == start / PAGE_BYTES || shstk_readable(last));
}

static uint64_t block_all_but(uint64_t spared) {
  uint64_t set = ~spared, before = MASK_UNCHANGED;
  if (SYSCALL_IS_ALLOWED(SYS_rt_sigprocmask, SIG_SETMASK, &set, 0, sizeof set))
    SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &set, &before, sizeof set);
  return before;
}

uint64_t shstk_signals_block(void) {
  /* A fault or trap whose signal is blocked kills the process. */
  return block_all_but(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGTRAP));
}

uint64_t shstk_signals_block_all(void) {
  return block_all_but(SIGNAL_BIT(SIGTRAP));
}

void shstk_signals_restore(uint64_t mask) {
  if (mask != MASK_UNCHANGED)
    SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
}

void shstk_lock(struct lock *lock) {
  uint64_t mask = shstk_signals_block();
  while (__atomic_test_and_set(&lock->held, __ATOMIC_ACQUIRE))
    SYSCALL(SYS_sched_yield);
  lock->mask = mask;
}

void shstk_unlock(struct lock *lock) {
  uint64_t mask = lock->mask;
  __atomic_clear(&lock->held, __ATOMIC_RELEASE);
  shstk_signals_restore(mask);
}

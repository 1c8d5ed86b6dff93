/* Bare system calls. They leave errno and the vector registers alone, are no cancellation points,
 * and cannot be interposed, so they serve in hooks and signal handlers. */
#ifndef RUNTIME_LIB_SYS_SYSTEM_H
#define RUNTIME_LIB_SYS_SYSTEM_H

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/lib/arch/arch.h"
#include "runtime/lib/sys/filter.h"

#ifndef SYS_map_shadow_stack
#define SYS_map_shadow_stack 453
#endif

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define EXPORTED __attribute__((visibility("default")))

/* A product with this has all of the other factor's bits mixed into its top ones. */
#define ODD_MIXER UINT64_C(0x9e3779b97f4a7c15)

/* The kernel's form of a signal set, which is the first word of a sigset_t. */
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define SIGNAL_WORD(set) ((set).LIBC_SIGNAL_WORDS[0])

ALWAYS_INLINE bool syscall_is_allowed(long number, long a, long b, long c, long d, long e, long f) {
  return !shstk_has_filters || shstk_filters_allow(number, a, b, c, d, e, f);
}

ALWAYS_INLINE long syscall_if_allowed(long number, long a, long b, long c, long d, long e, long f) {
  return syscall_is_allowed(number, a, b, c, d, e, f) ? arch_syscall(number, a, b, c, d, e, f)
                                                      : -EPERM;
}

/* SYSCALL(SYS_name, arguments...) returns the result, or a negative errno. That is -EPERM for a
 * call that the program has forbidden itself. SYSCALL_IS_ALLOWED only asks. */
#define SYSCALL(...) PAD_ARGUMENTS(syscall_if_allowed, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSCALL_IS_ALLOWED(...) PAD_ARGUMENTS(syscall_is_allowed, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define PAD_ARGUMENTS(function, number, a, b, c, d, e, f, ...)                                     \
  function(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* The size of this kernel's pages. It may call libc. Most code does with PAGE_BYTES instead, as a
 * unit that lies within one page. */
static inline uintptr_t kernel_page_bytes(void) {
  const uintptr_t least = PAGE_BYTES;
  return least == LARGEST_PAGE_BYTES ? least : (uintptr_t)getpagesize();
}

/* A guard is whole pages on any kernel. */
#define GUARD_BYTES LARGEST_PAGE_BYTES

static inline uintptr_t page_up(uintptr_t address) {
  return (address + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1);
}

/* Whether a stack pointer lies on a stack. That of an empty one is just past its end. */
static inline bool stack_holds(uintptr_t low, size_t size, uintptr_t sp) {
  return sp - low - 1 < size;
}

/* Orders this thread's memory accesses as its own signal handlers see them. */
static inline void signal_fence(void) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Zeroed memory, or null. The guarded kind has inaccessible pages on either side. */
void *shstk_map(size_t size);
void *shstk_map_with(size_t size, int protection);
void shstk_unmap(void *memory, size_t size);
void *shstk_map_guarded(size_t size);
void shstk_unmap_guarded(void *memory, size_t size);

/* Whether the page that holds `address` can be read. If the program has forbidden the system call
 * that tells, every page seems unreadable, and shstk_can_probe is false. */
bool shstk_readable(uintptr_t address);
bool shstk_can_probe(void);
/* The same for a range, of a page at most. */
bool shstk_range_readable(uintptr_t start, size_t size);
/* Names the one range that is always readable, and for which these make no system call. */
void shstk_readable_declare(uintptr_t start, size_t size);

/* No true mask has this signal. */
#define MASK_UNCHANGED SIGNAL_BIT(SIGKILL)

/* Holds back asynchronous signals. Returns the mask to restore, or MASK_UNCHANGED if the program
 * has forbidden that. */
uint64_t shstk_signals_block(void);
/* The same for all but SIGTRAP, which debuggers use. A fault is then fatal at once. */
uint64_t shstk_signals_block_all(void);
void shstk_signals_restore(uint64_t mask);

/* A lock for short work. It holds back signals, so that a handler may take it too. */
struct lock {
  bool held;
  uint64_t mask;
};
void shstk_lock(struct lock *lock);
void shstk_unlock(struct lock *lock);

#endif

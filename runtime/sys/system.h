/* Bare system calls. They leave errno and the vector registers alone, are no cancellation points,
 * and cannot be interposed, so they serve in hooks and signal handlers. */
#ifndef SHSTK_SYS_SYSTEM_H
#define SHSTK_SYS_SYSTEM_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#define PAGE_BYTES ((uintptr_t)4096)
#define EXPORTED __attribute__((visibility("default")))

/* A product with this has all of the other factor's bits mixed into its top ones. */
#define ODD_MIXER UINT64_C(0x9e3779b97f4a7c15)

/* The kernel's form of a signal set, which is the first word of a sigset_t. */
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* Always inlined, so that a vfork child may use it. */
static inline __attribute__((always_inline)) long shstk_syscall6(long number, long a, long b,
                                                                 long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}

/* SYSCALL(SYS_name, arguments...) returns the result, or a negative errno. */
#define SYSCALL(...) SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                              \
  shstk_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline uintptr_t page_up(uintptr_t address) {
  return (address + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1);
}

/* Orders this thread's memory accesses as its own signal handlers see them. */
static inline void signal_fence(void) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Zeroed memory, or null. The guarded kind has an inaccessible page on either side. */
void *shstk_map(size_t size);
void shstk_unmap(void *memory, size_t size);
void *shstk_map_guarded(size_t size);
void shstk_unmap_guarded(void *memory, size_t size);

/* Whether the page that holds `address` can be read. */
bool shstk_readable(uintptr_t address);

/* Holds back asynchronous signals. Returns the mask to restore. */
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

/* Writes all of `text`, or as much as the descriptor takes. */
void shstk_write_text(int descriptor, const char *text);

/* Follows word of an overwritten return address, where what it now holds is code. */
#define TRACER_HINT                                                                                \
  "shstk: that is an address of code; tracers that catch returns, such as uretprobes and "         \
  "uftrace, write one there too\n"

/* A message, built without stdio. What does not fit is cut off. Start with {0}. */
struct message {
  size_t length;
  char text[632];
};
void shstk_message_add(struct message *message, const char *text);
void shstk_message_add_decimal(struct message *message, uint64_t number);
void shstk_message_add_address(struct message *message, uintptr_t address);

#endif

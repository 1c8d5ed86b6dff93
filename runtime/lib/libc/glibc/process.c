/* The functions of libc.h, for glibc. */
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#include "runtime/lib/arch/arch.h"

_Static_assert(offsetof(struct arch_jump_buffer, mask) ==
                   offsetof(struct __jmp_buf_tag, __saved_mask),
               "glibc's layout");

/* On both architectures, glibc's record of a thread is longer than this, and describes the stack
 * within it. */
#define SEARCHED_WORDS 224
/* The record is aligned as the program's thread-local storage is, which may leave a gap above it.
 */
#define MOST_BYTES_ABOVE ((uintptr_t)128 << 10)
/* A smaller number, such as the thread's ID, may precede a pointer into the record. */
#define LOWEST_STACK ((uintptr_t)1 << 20)
#define SMALLEST_STACK ((uintptr_t)16 << 10)

extern void *__libc_stack_end;

bool shstk_libc_start(void) {
  return true;
}

uintptr_t shstk_libc_first_stack_end(void) {
  return (uintptr_t)__libc_stack_end;
}

/* pthread_getattr_np allocates, and for the first thread it reads /proc. So this looks in glibc's
 * record of the thread, which lies at the top of its stack and has that stack's address and size
 * side by side. Their offset is private, but no other two words there describe such a block. */
bool shstk_libc_thread_stack(uintptr_t *low, uintptr_t *high) {
  const uintptr_t record = (uintptr_t)pthread_self(), *words = (const uintptr_t *)record;
  for (int i = 0; i + 1 < SEARCHED_WORDS; i++) {
    uintptr_t start = words[i], size = words[i + 1];
    if (start >= LOWEST_STACK && start < record && size >= SMALLEST_STACK &&
        size <= UINTPTR_MAX - start && start + size - record - 1 < MOST_BYTES_ABOVE) {
      *low = start;
      *high = record;
      return true;
    }
  }
  return false;
}

bool shstk_libc_sets_mask(const pthread_attr_t *attributes) {
  sigset_t mask;
  return pthread_attr_getsigmask_np(attributes, &mask) == 0;
}

size_t shstk_libc_signal_frame_bytes(void) {
  return (size_t)sysconf(_SC_MINSIGSTKSZ);
}

/* Its version is private to glibc, so only a static link may name it. Such a link need not bring
 * in dlsym. */
extern void *__abort_msg __attribute__((weak, visibility("hidden")));
#pragma weak dlsym

const void *shstk_libc_abort_message(void) {
  if (&__abort_msg)
    return &__abort_msg;
  return dlsym ? dlsym(RTLD_DEFAULT, "__abort_msg") : NULL;
}

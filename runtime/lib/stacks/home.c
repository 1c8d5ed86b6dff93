/* pthread_getattr_np allocates, and for the first thread it reads /proc. So this looks in glibc's
 * record of the thread, which lies at the top of its stack and has that stack's address and size
 * side by side. Their offset is private, but no other two words there describe such a block. */
#include "runtime/lib/stacks/home.h"

#include <pthread.h>
#include <sys/resource.h>

#include "runtime/lib/stacks/thread.h"

/* glibc's record is longer than this on both architectures, and has those two words within it. */
#define SEARCHED_WORDS 224
/* The record is aligned as the program's thread-local storage is, which may leave a gap above it.
 */
#define MOST_BYTES_ABOVE ((uintptr_t)128 << 10)
/* A smaller number, such as the thread's ID, may precede a pointer into the record. */
#define LOWEST_STACK ((uintptr_t)1 << 20)
#define SMALLEST_STACK ((uintptr_t)16 << 10)
#define LARGEST_FIRST_STACK ((uintptr_t)4 << 30)

extern void *__libc_stack_end;

static bool find_in_record(void) {
  const uintptr_t record = (uintptr_t)pthread_self(), *words = (const uintptr_t *)record;
  for (int i = 0; i + 1 < SEARCHED_WORDS; i++) {
    uintptr_t low = words[i], size = words[i + 1];
    if (low >= LOWEST_STACK && low < record && size >= SMALLEST_STACK &&
        size <= UINTPTR_MAX - low && low + size - record - 1 < MOST_BYTES_ABOVE) {
      shstk_self.home_low = low;
      shstk_self.home_high = record;
      return true;
    }
  }
  return false;
}

/* The kernel leaves that much free below the stack. */
static void find_first_stack(void) {
  struct rlimit limit = {.rlim_cur = LARGEST_FIRST_STACK};
  SYSCALL(SYS_prlimit64, 0, RLIMIT_STACK, 0, &limit);
  uintptr_t size = limit.rlim_cur < LARGEST_FIRST_STACK ? limit.rlim_cur : LARGEST_FIRST_STACK;
  shstk_self.home_high = page_up((uintptr_t)__libc_stack_end);
  shstk_self.home_low = shstk_self.home_high > size ? shstk_self.home_high - size : 0;
  shstk_self.is_first = true;
}

void shstk_home_find(void) {
  if (shstk_self.home_high || find_in_record())
    return;
  long tid = SYSCALL(SYS_gettid);
  if (tid > 0 && tid == SYSCALL(SYS_getpid))
    find_first_stack();
  else
    shstk_self.home_low = shstk_self.home_high = (uintptr_t)pthread_self();
}

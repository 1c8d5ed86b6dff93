// A write runs up a thread's stack, through its local storage and its control block. Breakpad
// cannot work after that, so the handler looks at the record itself. It exits with 0 if the entries
// are there, and their slots overwritten.
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "crash_record.h"
#include "shstk.h"

static const struct shstk_record_header *record;

SHSTK_UNINSTRUMENTED static void handle(int number) {
  const struct shstk_part *part = (const void *)(record + 1);
  const struct shstk_part_entry *entries = (const void *)(part + 1);
  _exit(!(part->role == SHSTK_PART_SIGNALLED && part->signal == number && part->entry_count >= 2 &&
          entries[part->entry_count - 1].found == UINT64_C(0x4141414141414141)));
}

__attribute__((noinline)) static void spill(volatile char *at) {
  for (;;)
    *at++ = 'A';
}

__attribute__((noinline)) static void overflow(void) {
  char buffer[16];
  spill(buffer);
}

static void *begin(void *unused) {
  overflow();
  return unused;
}

int main(void) {
  const size_t size = 256 << 10;
  char *stack = mmap(NULL, 2 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack, size, PROT_READ | PROT_WRITE);
  signal(SIGSEGV, handle);
  record = shstk_crash_record(NULL);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, size);
  pthread_create(&(pthread_t){0}, &attributes, begin, NULL);
  pause();
}

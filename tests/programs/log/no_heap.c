// Logs for the first time with malloc forbidden, while another thread holds the loader's lock.
#include <link.h>
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

#include "shstk.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

static volatile bool forbidden;

void *malloc(size_t size) {
  if (forbidden)
    _exit(3);
  return __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
  if (forbidden)
    _exit(3);
  return __libc_calloc(count, size);
}

static int hold_lock(struct dl_phdr_info *info, size_t size, void *unused) {
  (void)info, (void)size, (void)unused;
  forbidden = true;
  for (;;)
    pause();
}

static void *holder(void *unused) {
  dl_iterate_phdr(hold_lock, unused);
  return unused;
}

int main(void) {
  pthread_t id;
  pthread_create(&id, NULL, holder, NULL);
  while (!forbidden)
    sched_yield();
  _exit(shstk_log_trace(STDOUT_FILENO, NULL) || shstk_log_modules(STDOUT_FILENO));
}

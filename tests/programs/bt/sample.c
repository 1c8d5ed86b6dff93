// The program in the stored cores. It has enough threads to fill more than one block of the
// registry.
#include <pthread.h>
#include <shstk.h>
#include <string.h>
#include <unistd.h>

enum {
  WORKERS = 33
};

static pthread_barrier_t started;

static void wait_for_work(void) {
  pthread_barrier_wait(&started);
  for (;;)
    pause();
}

static void *worker(void *unused) {
  wait_for_work();
  return unused;
}

static void overflow(size_t size) {
  char buffer[16];
  memset(buffer, 'A', size);
}

int main(void) {
#ifdef HARDWARE
  if (shstk_enable() || shstk_report_crashes("/dev/null"))
    return 77;
#endif
  pthread_t thread;
  pthread_barrier_init(&started, NULL, WORKERS + 1);
  for (int i = 0; i < WORKERS; i++)
    pthread_create(&thread, NULL, worker, NULL);
  pthread_barrier_wait(&started);
  overflow(32);
}

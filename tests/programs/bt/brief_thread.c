// Starts one thread, for stepping through.
#include <pthread.h>
#include <shstk.h>

static void *work(void *argument) {
  return argument;
}

int main(void) {
#ifdef HARDWARE
  if (shstk_enable())
    return 77;
#endif
  pthread_t thread;
  return pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL);
}

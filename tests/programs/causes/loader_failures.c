// Has the loader fail, and then really crashes: by itself, after an exec, or in one thread while
// another goes on failing.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <unistd.h>

static int *volatile nowhere;
static sem_t failed;

static void fail(void) {
  if (dlopen("/no/such/library.so", RTLD_NOW) || dlsym(RTLD_DEFAULT, "no_such_symbol"))
    _exit(1);
}

static void *keep_failing(void *unused) {
  for (;; sem_post(&failed))
    fail();
  return unused;
}

int main(int argc, char **argv) {
  pthread_t thread;
  fail();
  if (argc > 1 && strcmp(argv[1], "exec") == 0)
    execl(argv[0], argv[0], NULL);
  if (argc > 1 && strcmp(argv[1], "thread") == 0) {
    sem_init(&failed, 0, 0);
    pthread_create(&thread, NULL, keep_failing, NULL);
    sem_wait(&failed);
  }
  return *nowhere;
}

// Four threads that wait for work and one that waits for a lock. It runs until its input ends.
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define REAL __attribute__((noinline))

static pthread_barrier_t started;
static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;

REAL static void *wait_for_work(void *name) {
  prctl(PR_SET_NAME, name);
  pthread_barrier_wait(&started);
  pause();
  return NULL;
}

REAL static void *flush_table(void *unused) {
  pthread_barrier_wait(&started);
  pthread_mutex_lock(&table);
  return unused;
}

int main(int argc, char **argv) {
  char *names[] = {"worker", "worker", "worker", argc > 1 ? argv[1] : "logger", NULL};
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  pthread_barrier_init(&started, NULL, 6);
  pthread_mutex_lock(&table);
  for (int i = 0; i < 5; i++)
    pthread_create(&(pthread_t){0}, NULL, names[i] ? wait_for_work : flush_table, names[i]);
  pthread_barrier_wait(&started);
  puts("ready");
  fflush(stdout);
  while (getchar() != EOF)
    continue;
  return 0;
}

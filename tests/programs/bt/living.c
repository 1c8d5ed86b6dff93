// living MODE: a process to look at. It prints "ready", and runs until its input ends.
#include <pthread.h>
#include <sched.h>
#include <shstk.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define REAL __attribute__((noipa))
#define NO_TAIL_CALL() __asm__ volatile("")

static pthread_barrier_t started;
static atomic_long signals_taken;

REAL void wait_for_input(void) {
  char byte;
  puts("ready");
  fflush(stdout);
  while (read(STDIN_FILENO, &byte, 1) > 0)
    continue;
  printf("%ld\n", (long)signals_taken);
  exit(0);
}

REAL void idle(void) {
  pthread_barrier_wait(&started);
  for (;;)
    pause();
}

REAL void *idler(void *unused) {
  idle();
  return unused;
}

REAL void *brief(void *unused) {
  return unused;
}

REAL void *spawner(void *unused) {
  for (pthread_t thread; pthread_create(&thread, NULL, brief, NULL) == 0;)
    pthread_join(thread, NULL);
  return unused;
}

REAL void *reader(void *unused) {
  wait_for_input();
  return unused;
}

REAL void count(int number) {
  (void)number;
  signals_taken++;
}

REAL void wait_in_handler(int number) {
  (void)number;
  wait_for_input();
  NO_TAIL_CALL();
}

REAL void smashed(volatile size_t size) {
  char buffer[16];
  memset(buffer, 'S', size);
  __asm__ volatile("" : : "r"(buffer) : "memory");
  wait_for_input();
  __asm__ volatile("" : : "r"(buffer) : "memory");
}

// The parent of vfork sleeps uninterruptibly until the child ends.
REAL void *stuck(void *unused) {
  char byte;
  if (vfork() == 0)
    _exit(write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &byte, 1) < 0);
  return unused;
}

static void start(void *(*function)(void *)) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, function, NULL))
    abort();
}

int main(int argc, char **argv) {
  const char *mode = argc > 1 ? argv[1] : "";
  char room[256];
  __asm__ volatile("" : : "r"(room) : "memory");
#ifdef HARDWARE
  if (shstk_enable())
    return 77;
#endif
  if (!getenv("NO_PTRACER"))
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  signal(SIGRTMIN, count);
  unsigned idlers = (unsigned)strtol(mode, NULL, 10);
  pthread_barrier_init(&started, NULL, idlers + 1);
  for (unsigned i = 0; i < idlers; i++)
    start(idler);
  pthread_barrier_wait(&started);

  if (strcmp(mode, "churn") == 0) {
    start(spawner);
    start(spawner);
  } else if (strcmp(mode, "leaderless") == 0) {
    start(reader);
    pthread_exit(NULL);
  } else if (strcmp(mode, "handler") == 0) {
    sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = wait_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise(SIGUSR1);
  } else if (strcmp(mode, "smashed") == 0) {
    smashed(96);
  } else if (strcmp(mode, "stuck") == 0) {
    stuck(NULL);
    return 0;
  }
  wait_for_input();
  return 0;
}

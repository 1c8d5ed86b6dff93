// busy SCENE [ARGUMENT...]: a process to sample. It prints "ready", and works until its input ends.
// Then it prints how many signals it took, and how many of its waits failed.
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <shstk.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#define REAL __attribute__((noipa))
#define NO_TAIL_CALL() __asm__ volatile("")

static char **arguments;
static atomic_long signals_taken, failed_waits;
static atomic_bool has_begun;

REAL void spin(long rounds) {
  for (volatile long i = 0; i < rounds; i++)
    continue;
}

// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes)
REAL __attribute__((optimize("omit-frame-pointer"))) void careless(long rounds) {
  spin(rounds);
  NO_TAIL_CALL();
}

REAL void careful(long rounds) {
  spin(rounds);
  NO_TAIL_CALL();
}

REAL void *work(void *unused) {
  has_begun = 1;
  for (;;) {
    careless(100000);
    careful(300000);
  }
  return unused;
}

REAL void *brief(void *unused) {
  careful(300000);
  return unused;
}

REAL void *churn(void *unused) {
  has_begun = 1;
  for (pthread_t thread; pthread_create(&thread, NULL, brief, NULL) == 0;)
    pthread_join(thread, NULL);
  return unused;
}

REAL void call_plugin(const char *path, const char *name) {
  void *library = dlopen(path, RTLD_NOW);
  void (*function)(void (*)(long)) = library ? dlsym(library, name) : NULL;
  if (!function)
    abort();
  function(spin);
  dlclose(library);
}

// Two libraries of one size take turns at one address.
REAL void use_first(void) {
  call_plugin(arguments[2], "first");
  NO_TAIL_CALL();
}

REAL void use_second(void) {
  call_plugin(arguments[3], "other");
  NO_TAIL_CALL();
}

REAL void *swap_plugins(void *unused) {
  has_begun = 1;
  for (;;) {
    use_first();
    use_second();
  }
  return unused;
}

// With a timeout of -1 it only ever sleeps.
REAL void *poll_often(void *timeout) {
  has_begun = 1;
  struct epoll_event event;
  for (int set = epoll_create1(0);; spin(20000))
    failed_waits += epoll_wait(set, &event, 1, *(int *)timeout) < 0;
}

REAL void *replace_program(void *unused) {
  has_begun = 1;
  careless(200000000);
  execl(arguments[2], arguments[2], "quiet", NULL);
  return unused;
}

REAL void count(int number) {
  (void)number;
  signals_taken++;
}

// Until its function has begun, a thread has no software stack, and its samples are partial.
static void start(void *(*function)(void *), void *argument) {
  has_begun = 0;
  if (pthread_create(&(pthread_t){0}, NULL, function, argument))
    abort();
  while (!has_begun)
    sched_yield();
}

int main(int argc, char **argv) {
  const char *scene = argc > 1 ? argv[1] : "";
  arguments = argv;
#ifdef HARDWARE
  if (shstk_enable())
    return 77;
#endif
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  signal(SIGRTMIN, count);
  static int millisecond = 1, forever = -1;
  if (strcmp(scene, "work") == 0 || strcmp(scene, "quiet") == 0)
    start(work, NULL);
  for (int i = 0; strcmp(scene, "crowd") == 0 && i < 6; i++)
    start(work, NULL);
  if (strcmp(scene, "churn") == 0)
    start(churn, NULL);
  if (strcmp(scene, "plugins") == 0)
    start(swap_plugins, NULL);
  if (strcmp(scene, "poll") == 0)
    start(poll_often, &millisecond);
  if (strcmp(scene, "exec") == 0)
    start(replace_program, NULL);

  // So the threads that work are those that take the signals.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  start(poll_often, &forever);
  if (strcmp(scene, "quiet") != 0)
    puts("ready");
  fflush(stdout);
  while (getchar() != EOF)
    continue;
  printf("%ld %ld\n", (long)signals_taken, (long)failed_waits);
  return 0;
}

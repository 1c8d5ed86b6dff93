/* deaths HOW [WHERE]: dies under outer and middle, in the first thread, a thread or a handler. */
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

static const char *how;
static volatile size_t overrun = 56;
static int *volatile nowhere;

FRAME static void smash(void) {
  char buffer[24];
  memset(buffer, 'A', overrun);
  __asm__ volatile("" : : "r"(buffer) : "memory");
}

FRAME static void recurse(void) {
  volatile char room[200];
  room[0] = 0;
  if (overrun)
    recurse();
  room[1] = room[0];
}

FRAME static void middle(void) {
  assert(strcmp(how, "assert") != 0);
  if (strcmp(how, "abort") == 0)
    abort();
  if (strcmp(how, "smash") == 0)
    smash();
  if (strcmp(how, "recurse") == 0)
    recurse();
  if (strcmp(how, "null") == 0)
    *nowhere = 1;
  NO_TAIL_CALL;
}

FRAME static void outer(void) {
  middle();
  NO_TAIL_CALL;
}

FRAME static void *in_thread(void *unused) {
  outer();
  return unused;
}

FRAME static void in_handler(int number) {
  (void)number;
  outer();
  NO_TAIL_CALL;
}

int main(int argc, char **argv) {
  pthread_t thread;
  how = argv[1];
  signal(SIGUSR1, in_handler);
  if (argc == 2)
    outer();
  else if (strcmp(argv[2], "handler") == 0)
    raise(SIGUSR1);
  else if (pthread_create(&thread, NULL, in_thread, NULL) == 0)
    pthread_join(thread, NULL);
  return 0;
}

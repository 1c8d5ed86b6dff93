// Crashes whose minidumps are read. The first argument names one.
#include "reading.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

bool request_minidump(void) __attribute__((weak));

static int *volatile nowhere;
static sem_t has_started;

FUNCTION static void crash(void) {
  *nowhere = 1;
}

FUNCTION static void parse(void) {
  char name[32];
  KEEP(name);
  SMASH(name);
  crash();
  KEEP(name);
}

// Its frame holds the address of a function, which a walker that scans takes for a return address.
FUNCTION static void handle(void) {
  void (*volatile decoy)(void) = crash;
  parse();
  KEEP(decoy);
}

FUNCTION static void serve(void) {
  handle();
  KEEP(0);
}

FUNCTION static void descend(int depth, void (*innermost)(void)) {
  char padding[1000];
  KEEP(padding);
  if (depth)
    descend(depth - 1, innermost);
  else
    innermost();
  KEEP(padding);
}

FUNCTION static void nothing(void) {}

// The dead frames of an earlier descent lie in its buffer, and run on past the end of the dump.
FUNCTION static void hold_stale_frames(void) {
  char untouched[50000];
  KEEP(untouched);
  parse();
  KEEP(untouched);
}

FUNCTION static void spoil_canary(void) {
  char name[24];
  volatile char *volatile end = name + sizeof name;
  memset(name, 'A', sizeof name);
  for (int i = 0; i < 8; i++)
    end[i] = 'A';
}

// Calls `crash` from code that is in no module.
FUNCTION static void run_generated(void) {
#ifdef __x86_64__
  static const unsigned char code[] = {0x50, 0xff, 0xd7}; // push %rax; call *%rdi
#else
  static const unsigned code[] = {0xd63f0000}; // blr x0
#endif
  char *page = mmap((void *)0x200000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  __builtin___clear_cache(page, page + sizeof code);
  ((void (*)(void (*)(void)))page)(crash);
  KEEP(0);
}

FUNCTION static void *wait_for_ever(void *unused) {
  prctl(PR_SET_NAME, "w\u00e4iter");
  sem_post(&has_started);
  for (;;)
    pause();
  return unused;
}

FUNCTION static void *work(void *unused) {
  serve();
  KEEP(0);
  return unused;
}

int main(int count, char **words) {
  pthread_t thread;
  sem_init(&has_started, 0, 0);
  pthread_create(&thread, NULL, wait_for_ever, NULL);
  sem_wait(&has_started);
  const char *name = words[count - 1];
  if (!strcmp(name, "return"))
    nowhere = &count; // so the function that smashes its stack goes on to return
  if (!strcmp(name, "null"))
    library_entry(crash);
  else if (!strcmp(name, "smash") || !strcmp(name, "return"))
    serve();
  else if (!strcmp(name, "thread") && !pthread_create(&thread, NULL, work, NULL))
    pthread_join(thread, NULL);
  else if (!strcmp(name, "library"))
    library_smash(crash);
  else if (!strcmp(name, "deep"))
    descend(100, crash);
  else if (!strcmp(name, "deep-smash"))
    descend(100, serve);
  else if (!strcmp(name, "stale")) {
    descend(60, nothing);
    hold_stale_frames();
  } else if (!strcmp(name, "canary"))
    spoil_canary();
  else if (!strcmp(name, "generated"))
    run_generated();
  else if (!strcmp(name, "request"))
    request_minidump();
  KEEP(0);
  return 0;
}

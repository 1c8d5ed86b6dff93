/* scale contexts|threads COUNT: makes that many, each with 64 KiB of stack, and keeps them all.
 * Prints the microseconds of processor time for one more, the KiB of address space for each, and
 * the number of mappings. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define STACK_BYTES 65536

static ucontext_t home, away;
static sem_t arrived;
static pthread_attr_t small;

static void yield(void) {
  swapcontext(&away, &home);
  __asm__ volatile("");
}

static void add_context(void) {
  void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack == MAP_FAILED)
    abort();
  getcontext(&away);
  away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
  makecontext(&away, yield, 0);
  swapcontext(&home, &away);
}

static void *stay(void *unused) {
  sem_post(&arrived);
  while (pause())
    continue;
  return unused;
}

static void add_thread(void) {
  pthread_t thread;
  if (pthread_create(&thread, &small, stay, NULL) != 0)
    abort();
  sem_wait(&arrived);
}

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static long count_mappings(double *kibibytes) {
  char line[4352], *end;
  long count = 0;
  FILE *maps = fopen("/proc/self/maps", "r");
  for (*kibibytes = 0; fgets(line, sizeof line, maps); count++) {
    unsigned long start = strtoul(line, &end, 16);
    *kibibytes += (double)(strtoul(end + 1, NULL, 16) - start) / 1024;
  }
  fclose(maps);
  return count;
}

int main(int argc, char **argv) {
  void (*add)(void) = strcmp(argv[argc - 2], "threads") == 0 ? add_thread : add_context;
  long count = strtol(argv[argc - 1], NULL, 10);
  sem_init(&arrived, 0, 0);
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, STACK_BYTES);
  double before, after;
  count_mappings(&before);
  /* The pools grow by batches, so the last fifth is timed. */
  long timed = count / 5;
  for (long i = timed; i < count; i++)
    add();
  double start = microseconds();
  for (long i = 0; i < timed; i++)
    add();
  double each = (microseconds() - start) / (double)timed;
  long mappings = count_mappings(&after);
  printf("%f %f %ld\n", each, (after - before) / (double)count, mappings);
}

// Preloaded into a tracer, notes when it stops and releases each thread. Writes $HOLD_LOG at exit.
#include <dlfcn.h>
#include <linux/ptrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>
#include <time.h>

enum {
  MAX_EVENTS = 4096
};

static struct {
  const char *what;
  pid_t tid;
  struct timespec time;
} events[MAX_EVENTS];
static size_t count;

static void note(const char *what, pid_t tid) {
  if (count == MAX_EVENTS)
    abort();
  events[count].what = what;
  events[count].tid = tid;
  clock_gettime(CLOCK_MONOTONIC, &events[count++].time);
}

long ptrace(int request, pid_t tid, void *address, void *data) {
  static long (*real)(int, pid_t, void *, void *);
  real = real ?: dlsym(RTLD_NEXT, "ptrace");
  if (request == PTRACE_ATTACH || request == PTRACE_INTERRUPT)
    note("stop", tid);
  long result = real(request, tid, address, data);
  if (request == PTRACE_DETACH)
    note("release", tid);
  return result;
}

__attribute__((destructor)) static void write_log(void) {
  const char *path = getenv("HOLD_LOG");
  FILE *log = count && path ? fopen(path, "a") : NULL;
  if (!log)
    return;
  for (size_t i = 0; i < count; i++)
    fprintf(log, "%s %d %ld%09ld\n", events[i].what, events[i].tid, events[i].time.tv_sec,
            events[i].time.tv_nsec);
  fclose(log);
}

// A process whose files are hard to find: confined chroot FOLDER, or confined memfd LIBRARY. It
// says when it is ready, and waits for its input to end.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static volatile int is_spinning;

// It makes no call, and so pushes no entry.
FUNCTION static void *spin(void *unused) {
  for (is_spinning = 1; is_spinning;)
    continue;
  return unused;
}

FUNCTION static void *rest(void *barrier) {
  pthread_barrier_wait(barrier);
  for (;;)
    pause();
}

FUNCTION static void serve(void) {
  char byte;
  if (write(STDOUT_FILENO, "ready\n", 6) == 6)
    while (read(STDIN_FILENO, &byte, 1) > 0)
      continue;
  NO_TAIL_CALL();
}

// Another memfd has the same name, and comes first.
FUNCTION static int serve_from_memfd(const char *path) {
  int decoy = memfd_create("plugin", 0), copy = memfd_create("plugin", 0);
  char name[32];
  snprintf(name, sizeof name, "/proc/self/fd/%d", copy);
  if (decoy < 0 || sendfile(copy, open(path, O_RDONLY), NULL, 1 << 24) <= 0)
    return 1;
  void (*call)(void (*)(void)) = dlsym(dlopen(name, RTLD_NOW), "library_call");
  call(serve);
  return 0;
}

int main(int count, char **words) {
  pthread_t thread;
  pthread_barrier_t barrier;
  if (count > 2 && strcmp(words[1], "memfd") == 0)
    return serve_from_memfd(words[2]);
  if (count > 2 && (unshare(CLONE_NEWNS) || chroot(words[2])))
    return 1;
  if (count == 2 && strcmp(words[1], "spin") == 0) {
    pthread_create(&thread, NULL, spin, NULL);
    while (!is_spinning)
      sched_yield();
  } else if (count == 2) {
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, rest, &barrier);
    pthread_barrier_wait(&barrier);
  }
  serve();
  return 0;
}

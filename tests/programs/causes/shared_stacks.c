// Threads whose stacks are neighbours in one mapping, as they are from glibc 2.42 on. Each goes
// megabytes deep and waits, until the input ends.
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
  THREADS = 3,
  STACK_BYTES = 4 << 20,
  FRAME_BYTES = 32 << 10,
  DEPTH = 80,
  GUARD_INSTALL = 102, // MADV_GUARD_INSTALL, from Linux 6.13
};

static pthread_barrier_t all_deep;

__attribute__((noinline)) static int descend(intptr_t levels) {
  volatile char frame[FRAME_BYTES];
  frame[0] = 1;
  if (levels > 1)
    return descend(levels - 1) + frame[0];
  pthread_barrier_wait(&all_deep);
  return pause() + frame[0];
}

static void *start(void *levels) {
  return (void *)(intptr_t)(descend((intptr_t)levels) + 1);
}

int main(void) {
  char *stacks = mmap(NULL, (size_t)THREADS * STACK_BYTES, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pthread_barrier_init(&all_deep, NULL, THREADS + 1);
  for (size_t i = 0; i < THREADS; i++) {
    pthread_t thread;
    pthread_attr_t attributes;
    madvise(stacks + i * STACK_BYTES, 4096, GUARD_INSTALL); // older kernels do without
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stacks + i * STACK_BYTES, STACK_BYTES);
    pthread_create(&thread, &attributes, start, (void *)DEPTH);
  }
  pthread_barrier_wait(&all_deep);
  char byte;
  return write(1, "ready\n", 6) != 6 || read(0, &byte, 1) != 0;
}

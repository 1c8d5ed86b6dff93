/* Instrumented code in awkward places: ifunc resolvers, the first constructors, and malloc. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "../entries.h"
#include "../runtime/machine.h"

/* shstk-cc gives a leaf its gates only if it exposes its frame, or on AArch64 saves its link. */
#define NEED_GATES                                                                                 \
  do {                                                                                             \
    char local = 0;                                                                                \
    __asm__ volatile("" : : "r"(&local) : "memory");                                               \
    USE_RETURN_SLOT;                                                                               \
  } while (0)

static int one(void) {
  return 1;
}

static int (*resolve(void))(void) {
  NEED_GATES;
  return one;
}

int chosen(void) __attribute__((ifunc("resolve")));

#ifdef __x86_64__
__attribute__((target_clones("default", "avx2")))
#endif
int cloned(void) {
  NEED_GATES;
  return 2;
}

static _Alignas(16) char heap[1 << 20];
static size_t used;

void *malloc(size_t size) {
  NEED_GATES;
  return heap + __atomic_fetch_add(&used, (size + 15) & ~(size_t)15, __ATOMIC_RELAXED);
}

void *calloc(size_t count, size_t size) {
  void *(*volatile allocate)(size_t) = malloc;
  return allocate(count * size);
}

void *realloc(void *old, size_t size) {
  return old ? memmove(malloc(size), old, size) : malloc(size);
}

void free(void *block) {
  (void)block;
}

static size_t constructed, in_thread;

__attribute__((constructor(101))) static void construct(void) {
  constructed = count_entries();
}

static void *capture(void *unused) {
  in_thread = count_entries();
  return unused;
}

int main(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, capture, NULL) || pthread_join(thread, NULL))
    return 1;
  printf("resolved %d, constructed %zu, in a thread %zu\n", chosen() + cloned(), constructed,
         in_thread);
  return 0;
}

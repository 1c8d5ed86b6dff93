/* An allocation tracker: it captures a trace at each allocation, which costs a few nanoseconds,
 * and writes out only those of the blocks that were never freed.
 *
 *   shstk-cc gcc -g -O2 allocations.c -o allocations
 *   ./allocations 2>&1 | shstk-symbolize --hide-modules
 */
#include <pthread.h>
#include <shstk.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#define DEPTH 16

struct block {
  LIST_ENTRY(block) link;
  size_t size;
  size_t frame_count;
  void *frames[DEPTH + 1]; /* One more than is shown, so that a cut trace can say so. */
  max_align_t data[];
};

static LIST_HEAD(, block) blocks;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) static void *tracked_malloc(size_t size) {
  size_t total;
  struct block *block = __builtin_add_overflow(sizeof *block, size, &total) ? NULL : malloc(total);
  if (!block)
    return NULL;
  block->size = size;
  block->frame_count = shstk_capture(block->frames, DEPTH + 1);
  pthread_mutex_lock(&lock);
  LIST_INSERT_HEAD(&blocks, block, link);
  pthread_mutex_unlock(&lock);
  return block->data;
}

static void tracked_free(void *data) {
  if (!data)
    return;
  struct block *block = (struct block *)((char *)data - offsetof(struct block, data));
  pthread_mutex_lock(&lock);
  LIST_REMOVE(block, link);
  pthread_mutex_unlock(&lock);
  free(block);
}

/* There may be many traces, so they share one module table. */
static void report_leaks(void) {
  shstk_log_modules(STDERR_FILENO);
  pthread_mutex_lock(&lock);
  for (struct block *block = LIST_FIRST(&blocks); block; block = LIST_NEXT(block, link)) {
    char heading[64];
    snprintf(heading, sizeof heading, "%zu bytes were never freed", block->size);
    struct shstk_log_options options = {.size = sizeof options,
                                        .flags = SHSTK_LOG_BARE,
                                        .heading = heading,
                                        .frames = block->frames,
                                        .frame_count = block->frame_count,
                                        .max_frames = DEPTH};
    shstk_log_trace(STDERR_FILENO, &options);
  }
  pthread_mutex_unlock(&lock);
}

static void handle_request(int number) {
  char *reply = tracked_malloc(100 + (size_t)number);
  if (number == 7)
    return; /* The leak. */
  tracked_free(reply);
}

int main(void) {
  shstk_enable(); /* Where this fails, the software shadow stack serves, if it was built in. */
  for (int number = 0; number < 1000; number++)
    handle_request(number);
  report_leaks();
  return 0;
}

/* Giving a thread a record and a signal stack, and learning of its end. */
#include <pthread.h>

#include "runtime/lib/stacks/signal_stack.h"
#include "runtime/lib/stacks/thread.h"

/* glibc stores the values of the first keys in the thread itself, and allocates for the rest. */
#define KEYS_WITHOUT_MALLOC 32

static pthread_key_t end_key;
static bool have_end_key;

void shstk_threads_start(void (*destructor)(void *)) {
  have_end_key = pthread_key_create(&end_key, destructor) == 0;
}

void shstk_thread_watch_end(void) {
  if (have_end_key)
    pthread_setspecific(end_key, &shstk_self);
}

static void complete_record(struct shstk_thread *record) {
  record->internal[RECORD_SIGNAL_STACK] = (uintptr_t)shstk_self.signal_stack;
  shstk_thread_publish();
  if (record->tid != RECORD_CLAIMED)
    return;
  shstk_thread_publish_id();
  /* Otherwise the record is left to be reaped. */
  if (end_key < KEYS_WITHOUT_MALLOC)
    shstk_thread_watch_end();
}

void shstk_thread_register(void) {
  if (shstk_self.ended || shstk_self.busy)
    return;
  uint64_t mask = shstk_signals_block();
  shstk_self.busy = true;
  signal_fence();
  if (shstk_process.reporting || shstk_process.catching_segv)
    shstk_signal_stack_install();
  if (!shstk_self.record)
    shstk_self.record = shstk_record_claim();
  if (shstk_self.record)
    complete_record(shstk_self.record);
  signal_fence();
  shstk_self.busy = false;
  shstk_signals_restore(mask);
}

void shstk_thread_unregister(void) {
  struct shstk_thread *record = shstk_self.record;
  shstk_self.record = NULL;
  signal_fence();
  if (record)
    shstk_record_release(record);
}

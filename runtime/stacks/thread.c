/* A thread's life as the runtime sees it: registration, its end, and fork. */
#include "runtime/stacks/thread.h"

#include <limits.h>
#include <pthread.h>

#include "runtime/flow/flow.h"
#include "runtime/signals/signals.h"
#include "runtime/stacks/soft.h"

/* glibc stores the values of the first keys in the thread itself, and allocates for the rest. */
#define KEYS_WITHOUT_MALLOC 32

__thread struct thread shstk_self;
__thread struct shstk_soft_stack *shstk_soft_current;

static pthread_key_t end_key;
static bool have_end_key;

static void thread_end(void *value) {
  /* No call is under way now, but pthread_exit and cancellation leave entries behind. */
  shstk_soft_clear(shstk_self.own.soft);
  /* Other destructors may be instrumented, or capture, so wait for the last round. */
  if (++shstk_self.destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(end_key, value);
    return;
  }
  struct shstk_soft_stack *soft = shstk_self.own.soft;
  shstk_self.ended = true;
  signal_fence();
  shstk_soft_current = shstk_self.own.soft = NULL;
  shstk_overflow_watch_stop();
  shstk_thread_unregister();
  shstk_soft_stack_close(soft);
  shstk_signal_stack_remove();
}

void shstk_threads_start(void) {
  have_end_key = pthread_key_create(&end_key, thread_end) == 0;
  pthread_atfork(NULL, NULL, shstk_thread_forked);
}

void shstk_thread_watch_end(void) {
  if (have_end_key)
    pthread_setspecific(end_key, &shstk_self);
}

void shstk_thread_publish(void) {
  struct shstk_thread *record = shstk_self.record;
  if (!record)
    return;
  struct shstk_soft_stack *soft = current_context()->soft;
  record->software = soft;
  record->internal[RECORD_SOFT_STACK] = (uintptr_t)shstk_self.own.soft;
  record->switched_off.reason = shstk_self.switched_off.reason;
  record->switched_off.inherited = shstk_self.switched_off.inherited;
  record->switched_off.pc = shstk_self.switched_off.pc;
  if (shstk_self.region) {
    record->kind = SHSTK_KIND_HARDWARE;
    record->address = (void *)region_start(shstk_self.region);
    record->size = region_end(shstk_self.region) - region_start(shstk_self.region);
  } else {
    record->kind = soft ? SHSTK_KIND_SOFTWARE : SHSTK_KIND_NONE;
    record->address = soft;
    record->size = soft ? soft->header.size : 0;
  }
}

void shstk_thread_identify(void) {
  struct shstk_thread *record = shstk_self.record;
  if (!record)
    return;
  record->internal[RECORD_PROCESS] = (uint64_t)SYSCALL(SYS_getpid);
  __atomic_store_n(&record->tid, (int32_t)SYSCALL(SYS_gettid), __ATOMIC_RELEASE);
}

static void complete_record(struct shstk_thread *record) {
  record->internal[RECORD_SIGNAL_STACK] = (uintptr_t)shstk_self.signal_stack;
  shstk_thread_publish();
  if (record->tid != RECORD_CLAIMED)
    return;
  shstk_thread_identify();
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
  if (shstk_process.reporting || shstk_process.guarding)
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

void shstk_thread_forked(void) {
  shstk_records_release_others(shstk_self.record);
  shstk_thread_identify();
  shstk_actions_forked();
  shstk_contexts_forked();
  shstk_self.watch_timer = 0; /* A child has no timers. */
  shstk_overflow_watch_start();
}

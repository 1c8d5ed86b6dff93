/* The starts and ends of threads. */
#include <limits.h>

#include "runtime/lib/flow/flow.h"
#include "runtime/lib/signals/signals.h"
#include "runtime/lib/stacks/hardware.h"
#include "runtime/lib/stacks/overflow_timer.h"
#include "runtime/lib/stacks/signal_stack.h"
#include "runtime/lib/stacks/soft.h"

REAL(pthread_create);
REAL(thrd_create);

/* Until a new thread runs, its registry record carries what it needs to start. Memory from malloc
 * would do, but freeing it would cost the thread an arena. The record's `address` holds the seccomp
 * filter that the thread inherits. */
enum start_word {
  START_FUNCTION,
  START_ARGUMENT,
  START_STACK_SIZE, /* whose lowest bit tells whether SIGSEGV is blocked */
};

static size_t stack_size_for(const pthread_attr_t *attributes) {
  pthread_attr_t usual;
  pthread_attr_init(&usual);
  size_t size = 0;
  pthread_attr_getstacksize(attributes ?: &usual, &size);
  pthread_attr_destroy(&usual);
  return size;
}

/* Returns null if the thread can start without us. It is then registered at its first capture. */
static struct shstk_thread *claim_start_record(uintptr_t function, void *argument,
                                               const pthread_attr_t *attributes,
                                               bool segv_blocked) {
  if (!arch_shadow_sp() && !shstk_process.reporting && !shstk_process.catching_segv &&
      !shstk_own_filter)
    return NULL;
  struct shstk_thread *record = shstk_record_claim();
  if (record) {
    record->internal[START_FUNCTION] = function;
    record->internal[START_ARGUMENT] = (uintptr_t)argument;
    record->internal[START_STACK_SIZE] = (stack_size_for(attributes) & ~(size_t)1) | segv_blocked;
    record->address = (void *)shstk_own_filter;
    record->switched_off = shstk_self.switched_off;
    record->switched_off.inherited = record->switched_off.reason != SHSTK_OFF_NEVER;
  }
  return record;
}

struct thread_start shstk_thread_begin(struct shstk_thread *record, uintptr_t shadow_sp) {
  struct thread_start start = {record->internal[START_FUNCTION], record->internal[START_ARGUMENT]};
  shstk_own_filter = record->address;
  shstk_self.segv_blocked = record->internal[START_STACK_SIZE] & 1;
  shstk_self.stack_size = record->internal[START_STACK_SIZE] & ~(size_t)1;
  shstk_self.switched_off = record->switched_off;
  shstk_self.stack_top = (uintptr_t)pthread_self(); /* libc keeps that above the stack */
  shstk_mask_unblock_segv();
  uint64_t mask = shstk_signals_block();
  /* A handler may have run, and captured, already. */
  if (shstk_self.record)
    shstk_record_release(record);
  else
    shstk_self.record = record;
  if (shadow_sp) {
    shstk_region_note_new(page_up(shadow_sp) - ARCH_SHADOW_END_BYTES);
    shstk_hardware_fit_to_stack();
  } else {
    shstk_thread_register();
  }
  shstk_signals_restore(mask);
  shstk_thread_watch_end();
  shstk_overflow_timer_start();
  return start;
}

int shstk_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                         void *(*function)(void *), void *argument, void *(*trampoline)(void *)) {
  bool inherits_mask = !attributes || !shstk_libc_sets_mask(attributes);
  struct shstk_thread *record = claim_start_record((uintptr_t)function, argument, attributes,
                                                   inherits_mask && shstk_self.segv_blocked);
  if (!record)
    return __real_pthread_create(thread, attributes, function, argument);
  int error = __real_pthread_create(thread, attributes, trampoline, record);
  if (error)
    shstk_record_release(record);
  return error;
}

int shstk_thrd_create(thrd_t *thread, thrd_start_t function, void *argument,
                      thrd_start_t trampoline) {
  struct shstk_thread *record =
      claim_start_record((uintptr_t)function, argument, NULL, shstk_self.segv_blocked);
  if (!record)
    return __real_thrd_create(thread, function, argument);
  int result = __real_thrd_create(thread, trampoline, record);
  if (result != thrd_success)
    shstk_record_release(record);
  return result;
}

void shstk_thread_end(void *unused) {
  (void)unused;
  /* No call is under way now, but pthread_exit and cancellation leave entries behind. */
  shstk_soft_clear(shstk_self.own.soft);
  /* Other destructors may be instrumented, or capture, so wait for the last round. */
  if (++shstk_self.destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
    shstk_thread_watch_end();
    return;
  }
  struct soft_stack *soft = shstk_self.own.soft;
  shstk_self.ended = true;
  signal_fence();
  shstk_self.own.soft = NULL;
  shstk_soft_switch(NULL);
  shstk_overflow_timer_stop();
  shstk_hardware_free_larger();
  shstk_thread_unregister();
  shstk_soft_stack_close(soft);
  shstk_signal_stack_remove();
}

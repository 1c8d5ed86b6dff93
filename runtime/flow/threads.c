/* Starting threads and processes. */
#include <errno.h>
#include <pthread.h>
#include <threads.h>
#include <unistd.h>

#include "runtime/flow/flow.h"
#include "runtime/signals/signals.h"
#include "runtime/stacks/soft.h"

REAL(pthread_create);
REAL(thrd_create);
REAL(_Fork);

/* Until a new thread runs, its record carries its instructions. malloc would do, but the free would
 * cost the thread an arena. */
enum parcel_word {
  PARCEL_ROUTINE,
  PARCEL_ARGUMENT,
  PARCEL_SEGV_BLOCKED,
};

struct start {
  uintptr_t routine, argument;
};

void shstk_thread_start(void);

/* Returns null if the thread can start without us. It is then registered at its first capture. */
static struct shstk_thread *pack(uintptr_t routine, void *argument, bool segv_blocked) {
  if (!read_ssp() && !shstk_process.reporting && !shstk_process.guarding)
    return NULL;
  struct shstk_thread *record = shstk_record_claim();
  if (record) {
    record->internal[PARCEL_ROUTINE] = routine;
    record->internal[PARCEL_ARGUMENT] = (uintptr_t)argument;
    record->internal[PARCEL_SEGV_BLOCKED] = segv_blocked;
    record->switched_off = shstk_self.switched_off;
    record->switched_off.inherited = record->switched_off.reason != SHSTK_OFF_NEVER;
  }
  return record;
}

struct start shstk_thread_begin(struct shstk_thread *record, uintptr_t ssp) {
  struct start start = {record->internal[PARCEL_ROUTINE], record->internal[PARCEL_ARGUMENT]};
  shstk_self.segv_blocked = record->internal[PARCEL_SEGV_BLOCKED];
  shstk_self.switched_off = record->switched_off;
  shstk_self.stack_top = (uintptr_t)pthread_self(); /* glibc keeps that above the stack */
  shstk_mask_adopt();
  uint64_t mask = shstk_signals_block();
  /* A handler may have run, and captured, already. */
  if (shstk_self.record)
    shstk_record_release(record);
  else
    shstk_self.record = record;
  if (ssp)
    shstk_region_adopt(page_up(ssp));
  else
    shstk_thread_register();
  shstk_signals_restore(mask);
  shstk_thread_watch_end();
  shstk_overflow_watch_start();
  return start;
}

WRAPPER(int, pthread_create,
        (pthread_t * thread, const pthread_attr_t *attributes, void *(*routine)(void *),
         void *argument)) {
  sigset_t mask;
  bool inherits_mask = !attributes || pthread_attr_getsigmask_np(attributes, &mask) != 0;
  struct shstk_thread *record =
      pack((uintptr_t)routine, argument, inherits_mask && shstk_self.segv_blocked);
  if (!record)
    return __real_pthread_create(thread, attributes, routine, argument);
  int error =
      __real_pthread_create(thread, attributes, (void *(*)(void *))shstk_thread_start, record);
  if (error)
    shstk_record_release(record);
  return error;
}

WRAPPER(int, thrd_create, (thrd_t * thread, thrd_start_t routine, void *argument)) {
  struct shstk_thread *record = pack((uintptr_t)routine, argument, shstk_self.segv_blocked);
  if (!record)
    return __real_thrd_create(thread, routine, argument);
  int result = __real_thrd_create(thread, (thrd_start_t)shstk_thread_start, record);
  if (result != thrd_success)
    shstk_record_release(record);
  return result;
}

/* Unlike fork, this runs no atfork handlers. */
WRAPPER(pid_t, _Fork, (void)) {
  pid_t child = __real__Fork();
  if (child == 0)
    shstk_thread_forked();
  return child;
}

/* What a vfork child can change of the thread's state, which it shares. */
#define WAS_SEGV_BLOCKED 1
#define WAS_IN_VFORK 2

int shstk_vfork_begin(void) {
  int state =
      (shstk_self.segv_blocked ? WAS_SEGV_BLOCKED : 0) | (shstk_self.in_vfork ? WAS_IN_VFORK : 0);
  shstk_self.in_vfork = true;
  return state;
}

pid_t shstk_vfork_end(int result, int state, uintptr_t sp) {
  shstk_self.segv_blocked = state & WAS_SEGV_BLOCKED;
  shstk_self.in_vfork = state & WAS_IN_VFORK;
  shstk_soft_jump(shstk_soft_current, sp);
  /* The child may have been the first to register. */
  if (!shstk_self.in_vfork)
    shstk_thread_identify();
  if (result >= 0)
    return result;
  errno = -result;
  return -1;
}

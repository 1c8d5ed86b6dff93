/* A thread's state, and the copy of it in the registry. The hooks call this, with the vector
 * registers live. */
#include "runtime/lib/stacks/thread.h"

__thread struct thread shstk_self;

void shstk_thread_publish(void) {
  struct shstk_thread *record = shstk_self.record;
  if (!record)
    return;
  /* The runtime's struct opens with the one that readers know. */
  struct shstk_soft_stack *soft = (void *)current_context()->soft;
  record->software = soft;
  record->internal[RECORD_SOFT_STACK] = (uintptr_t)shstk_self.own.soft;
  bool is_shared = shstk_self.sharers.exist && !shstk_self.region;
  record->switched_off.reason = is_shared ? SHSTK_OFF_SHARED : shstk_self.switched_off.reason;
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

void shstk_thread_publish_id(void) {
  struct shstk_thread *record = shstk_self.record;
  if (!record)
    return;
  record->internal[RECORD_PROCESS] = (uint64_t)SYSCALL(SYS_getpid);
  long tid = SYSCALL(SYS_gettid);
  if (tid > 0)
    __atomic_store_n(&record->tid, (int32_t)tid, __ATOMIC_RELEASE);
}

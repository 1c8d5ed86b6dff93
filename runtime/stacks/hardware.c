/* Turning the hardware shadow stack on beneath calls that are under way, and off. */
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unwind.h>

#include "runtime/abi/shstk.h"
#include "runtime/arch/x86_64/offsets.h"
#include "runtime/flow/flow.h"
#include "runtime/signals/signals.h"
#include "runtime/stacks/thread.h"
#include "runtime/sys/own_maps.h"

/* The entry code of the loader, or of a program, is no longer than this. */
#define ENTRY_CODE_BYTES 128

extern void *__libc_stack_end;

/* The return addresses of the frames at and above a stack address. */
struct callers {
  uintptr_t lowest_sp;
  uintptr_t *addresses;
  size_t capacity, count;
  uintptr_t last_pc, last_sp;
  bool in_handler;
};

static _Unwind_Reason_Code add_caller(struct _Unwind_Context *frame, void *argument) {
  struct callers *callers = argument;
  int interrupted = 0;
  callers->last_pc = _Unwind_GetIPInfo(frame, &interrupted);
  if (interrupted) {
    callers->in_handler = true;
    return _URC_NORMAL_STOP;
  }
  uintptr_t sp = _Unwind_GetCFA(frame);
  if (callers->last_pc && (callers->count > 0 || sp >= callers->lowest_sp)) {
    if (callers->count < callers->capacity)
      callers->addresses[callers->count] = callers->last_pc;
    callers->count++;
    callers->last_sp = sp;
  }
  return _URC_NO_REASON;
}

/* The loader's, which calls constructors, has no unwind rules. A static program's may be unlisted.
 */
static bool in_entry_code(uintptr_t pc) {
  const ElfW(Ehdr) *loader = (const ElfW(Ehdr) *)_r_debug.r_ldbase;
  return (loader && pc - ((uintptr_t)loader + loader->e_entry) < ENTRY_CODE_BYTES) ||
         pc - getauxval(AT_ENTRY) < ENTRY_CODE_BYTES;
}

/* A coroutine's chain can end as properly as a thread's, so see where the outermost frame lies. */
static bool at_thread_start(uintptr_t sp) {
  const uintptr_t slack = 256;
  if (sp - ((uintptr_t)__libc_stack_end - slack) < 2 * slack)
    return true;
  /* glibc keeps a thread's descriptor above its stack, in one mapping. */
  uintptr_t descriptor = (uintptr_t)pthread_self();
  struct mapping stack;
  return sp < descriptor && (shstk_mapping_find(sp, &stack) < 0 || descriptor < stack.end);
}

static int find_callers(struct callers *callers) {
  /* libgcc aborts if it finds no rules for its own frame, as early in a static program. */
  if (!_Unwind_FindEnclosingFunction((char *)add_caller + 1))
    return -ENOEXEC;
  callers->count = 0;
  _Unwind_Reason_Code reason = _Unwind_Backtrace(add_caller, callers);
  if (callers->in_handler)
    return -EDEADLK;
  /* libgcc says END_OF_STACK for missing unwind rules too. */
  bool whole = reason == _URC_END_OF_STACK &&
               (callers->last_pc == 0 || in_entry_code(callers->last_pc)) &&
               current_context() == &shstk_self.own && at_thread_start(callers->last_sp);
  return whole ? 0 : -ENOEXEC;
}

static __attribute__((noinline)) int turn_on(void) {
  struct callers callers = {.lowest_sp = (uintptr_t)__builtin_dwarf_cfa()};
  int error = find_callers(&callers);
  if (error)
    return error;
  size_t size = callers.count * sizeof *callers.addresses;
  callers.capacity = callers.count;
  callers.addresses = shstk_map(size);
  if (!callers.addresses)
    return -ENOMEM;
  error = find_callers(&callers);
  if (!error) {
    uint64_t mask = shstk_signals_block();
    error = shstk_hardware_turn_on(callers.addresses, callers.capacity);
    if (!error) {
      shstk_self.stack_top = callers.last_sp;
      shstk_self.switched_off = (struct shstk_switched_off){.reason = SHSTK_OFF_NEVER};
      shstk_region_adopt(read_ssp() + size);
    }
    shstk_signals_restore(mask);
  }
  shstk_unmap(callers.addresses, size);
  return error;
}

static int enable(void) {
  shstk_start();
  if (!read_ssp()) {
    uint64_t features;
    long status = SYSCALL(SYS_arch_prctl, SHADOW_STACK_STATUS, &features);
    if (status < 0)
      return status == -EINVAL ? -ENOSYS : (int)status;
    int error = shstk_jumps_understood() ? turn_on() : -ELIBBAD;
    if (error)
      return error;
  }
  if (!shstk_process.glibc_leads)
    shstk_signals_guard();
  shstk_region_current();
  shstk_thread_register();
  shstk_thread_watch_end();
  return 0;
}

int shstk_enable(void) {
  int saved_errno = errno;
  int result = enable();
  errno = saved_errno;
  return result;
}

int shstk_disable(void) {
  if (!read_ssp())
    return 0;
  uint64_t mask = shstk_signals_block();
  int error = (int)SYSCALL(SYS_arch_prctl, SHADOW_STACK_DISABLE, FEATURE_SHSTK);
  if (!error) {
    shstk_self.region = shstk_self.own.region = 0;
    shstk_self.own.parked = 0;
    shstk_overflow_watch_stop();
    if (shstk_self.own.soft || current_context()->soft || shstk_self.switched_off.reason)
      shstk_thread_publish();
    else
      shstk_thread_unregister();
  }
  shstk_signals_restore(mask);
  return error;
}

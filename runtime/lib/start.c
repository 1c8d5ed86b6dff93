/* Wires the runtime's parts together: the constructor, and the functions that turn features on. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/abi/settings.h"
#include "runtime/abi/shstk.h"
#include "runtime/lib/fault/fault.h"
#include "runtime/lib/flow/flow.h"
#include "runtime/lib/record/record.h"
#include "runtime/lib/report/report.h"
#include "runtime/lib/signals/signals.h"
#include "runtime/lib/stacks/hardware.h"
#include "runtime/lib/stacks/overflow_timer.h"
#include "runtime/lib/stacks/signal_stack.h"
#include "runtime/lib/sys/auxiliary.h"
#include "runtime/lib/sys/environment.h"
#include "runtime/lib/sys/originals.h"
#include "runtime/lib/unwind/trampoline.h"

struct process shstk_process;

#ifndef SHSTK_SHARED
/* libc.a, which calls wrappers too, comes after libshstk.a in a link, and so may the program's own
 * objects. So name a function in each file that nothing else would pull in. */
__asm__(".globl __wrap__setjmp, __wrap_vfork, __wrap_pthread_create, __wrap_signal, __wrap_clone\n"
        ".globl __wrap_syscall, shstk_capture, shstk_check_frame_pointers");
#if LIBC_ALLOWS_HARDWARE
__asm__(".globl __wrap_getcontext, __wrap_execve, __wrap_sigsuspend, __wrap_timer_create");
#endif
#endif

static void start_once(void) {
  shstk_auxiliary_copy();
  bool has_static_tls = shstk_libc_start();
  shstk_process.enabled_by_glibc = arch_shadow_sp() != 0;
  shstk_process.unchecked = shstk_setting_is(SHSTK_ENV_SOFT_CHECK, "0");
  shstk_process.strict = shstk_setting_is(SHSTK_ENV_STRICT, "1");
  shstk_process.quiet = shstk_setting_is(SHSTK_ENV_QUIET, "1");
  shstk_process.signal_frame_bytes = shstk_libc_signal_frame_bytes();
  if (ARCH_KERNEL_HAS_TRAMPOLINE)
    shstk_process.kernel_trampoline = shstk_kernel_trampoline_find();
#ifdef SHSTK_SHARED
  shstk_originals_resolve(shstk_originals);
#endif
  shstk_process.knows_jump_buffer = has_static_tls && shstk_arch_learn_jump_buffer();
  shstk_actions_start(shstk_dispatch);
  shstk_threads_start(shstk_thread_end);
  pthread_atfork(NULL, NULL, shstk_after_fork);
  shstk_process.started = true;
}

/* Our constructor calls this, but another's may need the runtime first. */
static void start(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_once);
}

static void register_thread(void) {
  shstk_region_current();
  shstk_thread_register();
  shstk_thread_watch_end();
}

#if LIBC_ALLOWS_HARDWARE

/* From now on SIGSEGV comes to us first, in every thread. */
static void catch_return_faults(void) {
  if (!shstk_process.catching_segv) {
    shstk_loader_locate();
    shstk_process.catching_segv = true;
    shstk_wrappers_rebind();
    shstk_actions_take_over();
  }
  shstk_mask_unblock_segv();
  shstk_overflow_timer_start();
}

static int turn_on(void) {
  int error = shstk_arch_probe();
  if (!error)
    error = shstk_process.knows_jump_buffer ? shstk_hardware_turn_on() : -ELIBBAD;
  if (!error)
    shstk_jumps_mend_cleanups();
  return error;
}

static int enable(void) {
  start();
  int error = arch_shadow_sp() ? 0 : turn_on();
  if (error)
    return error;
  if (!shstk_process.enabled_by_glibc || shstk_arch_is_unlocked()) {
    if (!shstk_self.stack_top && gettid() == getpid())
      shstk_self.stack_top = shstk_libc_first_stack_end();
    catch_return_faults();
  }
  register_thread();
  return 0;
}

#else

static int enable(void) {
  return -ELIBBAD;
}

#endif

int shstk_enable(void) {
  int saved_errno = errno;
  int result = enable();
  errno = saved_errno;
  return result;
}

static int report_crashes(const char *path) {
  start();
  shstk_signal_stack_install();
  int error = shstk_self.signal_stack ? shstk_report_prepare(path) : -ENOMEM;
  if (error)
    return error;
  shstk_process.reporting = true;
  shstk_actions_take_over();
  shstk_thread_register();
  shstk_thread_watch_end();
  return 0;
}

int shstk_report_crashes(const char *path) {
  int saved_errno = errno;
  int result = report_crashes(path);
  errno = saved_errno;
  return result;
}

void *shstk_crash_record(size_t *size) {
  int saved_errno = errno;
  start();
  void *block = shstk_crash_record_open();
  if (block) {
    shstk_process.recording = true;
#if LIBC_ALLOWS_HARDWARE
    shstk_wrappers_rebind();
#endif
    shstk_actions_take_over();
  }
  if (size)
    *size = block ? CRASH_RECORD_BYTES : 0;
  errno = saved_errno;
  return block;
}

#ifdef SHSTK_SHARED
/* For a child that is given other options. A program's own function of this name comes first. */
EXPORTED const char *__asan_default_options(void) {
  return ASAN_ANY_ORDER;
}
#endif

static void require(int result, const char *what) {
  if (result == 0)
    return;
  dprintf(STDERR_FILENO, "shstk: cannot give %s %s: %s\n", program_invocation_name, what,
          shstk_strerror(result));
  _exit(SHSTK_EXIT_FAILURE);
}

static void enable_as_asked(void) {
  static char lenient[] = SHSTK_ENV_ENABLE "=try";
  if (shstk_setting_is(SHSTK_ENV_ENABLE, "1")) {
    require(shstk_enable(), "a shadow stack");
    shstk_setting_replace(SHSTK_ENV_ENABLE, lenient);
  } else if (shstk_setting_is(SHSTK_ENV_ENABLE, "try")) {
    shstk_enable();
  } else if (shstk_process.enabled_by_glibc) {
    register_thread(); /* Nobody has asked us to excuse a refused return. */
  }
}

static void construct(void) {
  int saved_errno = errno;
  start();
  enable_as_asked();
  if (shstk_setting_is(SHSTK_ENV_REPORT, "1"))
    require(shstk_report_crashes(secure_getenv(SHSTK_ENV_REPORT_FILE)), "a crash report");
  if (shstk_setting_is(SHSTK_ENV_INHERIT, "0"))
    shstk_environment_clean();
  errno = saved_errno;
}

/* In a static program this precedes the program's own, whose priorities start at 101. */
__attribute__((used, section(".init_array.00100"))) static void (*constructor)(void) = construct;

/* libshstk-backtrace.so: backtrace(3) and libunwind's unw_backtrace, served from the shadow stack.
 *
 * Each ends in a tail call, so that no frame of this library shows in a trace. build.mk compiles it
 * to make sure of that. */
#include <dlfcn.h>

#include "runtime/lib/sys/soft_state.h"
#include "runtime/lib/unwind/cfi.h"

typedef int backtrace_function(void **frames, int max);

/* GCC makes no tail call if it must convert the result. */
int capture(void **frames, size_t max) __asm__("shstk_capture");

static backtrace_function *next_backtrace, *next_unw_backtrace;

static int trace_nothing(void **frames, int max) {
  (void)frames, (void)max;
  return 0;
}

/* The function that this library hides. Without libunwind, libc's serves for both. */
static backtrace_function *find_next(backtrace_function **found, const char *name) {
  backtrace_function *function = __atomic_load_n(found, __ATOMIC_RELAXED);
  if (!function) {
    function = (backtrace_function *)dlsym(RTLD_NEXT, name)
                   ?: __atomic_load_n(&next_backtrace, __ATOMIC_RELAXED);
    __atomic_store_n(found, function, __ATOMIC_RELAXED);
  }
  return function ?: trace_nothing;
}

/* Looking a symbol up is not safe in a signal handler. libunwind may be loaded later. */
static __attribute__((constructor)) void find_libcs(void) {
  find_next(&next_backtrace, "backtrace");
}

/* Where CFI cannot be had without a lock, a capture from a software stack would have holes. */
static bool has_shadow_stack(void) {
  return arch_shadow_sp() || (!CFI_TAKES_A_LOCK && shstk_soft_top &&
                              shstk_soft_top[-1].return_address != SOFT_NO_ADDRESS);
}

EXPORTED int backtrace(void **frames, int max) {
  if (max > 0 && has_shadow_stack())
    return capture(frames, (size_t)max);
  return find_next(&next_backtrace, "backtrace")(frames, max);
}

EXPORTED int unw_backtrace(void **frames, int max) {
  if (max > 0 && has_shadow_stack())
    return capture(frames, (size_t)max);
  return find_next(&next_unw_backtrace, "unw_backtrace")(frames, max);
}

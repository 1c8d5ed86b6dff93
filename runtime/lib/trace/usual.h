/* The usual case of shstk_capture. The architecture compiles it into each of its copy loops. */
#ifndef RUNTIME_LIB_TRACE_USUAL_H
#define RUNTIME_LIB_TRACE_USUAL_H

#include "runtime/lib/trace/memo.h"
#include "runtime/lib/trace/trace.h"

/* Copies all `count` words, and returns false if a token or a gap was among them. */
typedef bool copy_all_function(void **to, const uint64_t *from, size_t count);

static inline size_t smaller(size_t a, size_t b) {
  return a < b ? a : b;
}

ALWAYS_INLINE bool repeats_last_capture(const struct soft_stack *stack, const soft_entry *newest,
                                        struct caller caller) {
  return stack->memo.last_entry == newest && stack->memo.last_pc == caller.pc &&
         stack->memo.last_sp == caller.sp && memo_is_tagged(newest) && stack->home_high;
}

/* Handles a known hardware stack with no signal and no dead entry, and a software stack whose memo
 * has the whole answer. It hands all else on by a tail call. With no other call in it, it needs no
 * frame and saves no register. */
ALWAYS_INLINE size_t capture_usual(void **frames, size_t max, struct caller caller,
                                   copy_all_function *copy_all) {
  const uint64_t *from = (const uint64_t *)arch_shadow_sp();
  void **to = frames;
  size_t count;
  if (from) {
    region_t region = shstk_self.region;
    if (UNLIKELY(!region_holds(region, (uintptr_t)from) || *from != caller.pc ||
                 shstk_process.jumps_unseen))
      return shstk_capture_from(caller, frames, max);
    count = smaller(max, (size_t)((const uint64_t *)region_end(region) - from));
  } else {
    const struct soft_stack *stack = shstk_soft_stack;
    if (UNLIKELY(!stack || max == 0 || !repeats_last_capture(stack, shstk_soft_top - 1, caller)))
      return shstk_capture_from(caller, frames, max);
    from = (const uint64_t *)memo_frames(stack, shstk_soft_top - 1);
    count = smaller(max - 1, (size_t)((const uint64_t *)memo_end(stack) - from));
    *to++ = (void *)caller.pc;
  }
  if (UNLIKELY(!copy_all(to, from, count)))
    return shstk_capture_from(caller, frames, max);
  return (size_t)(to - frames) + count;
}

#endif

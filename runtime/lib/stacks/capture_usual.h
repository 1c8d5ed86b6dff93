/* The usual case of shstk_capture. The architecture compiles it into each of its copy loops. */
#ifndef RUNTIME_LIB_STACKS_CAPTURE_USUAL_H
#define RUNTIME_LIB_STACKS_CAPTURE_USUAL_H

#include "runtime/lib/stacks/capture.h"
#include "runtime/lib/stacks/soft.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Copies all `count` entries, and returns false if a token was among them, or `sought`
 * unless that is 0. */
typedef bool copy_all_function(void **to, const uint64_t *from, size_t count, uint64_t sought);

static inline size_t smaller(size_t a, size_t b) {
  return a < b ? a : b;
}

/* Handles a known stack that has no signal and no abandoned entry, and hands all else on by a tail
 * call. With no other call in it, it needs no frame and saves no register. */
ALWAYS_INLINE size_t capture_usual(void **frames, size_t max, struct caller caller,
                                   copy_all_function *copy_all) {
  const uint64_t *from = (const uint64_t *)arch_shadow_sp();
  void **to = frames;
  size_t count;
  if (from) {
    region_t region = shstk_self.region;
    if (UNLIKELY(!region_holds(region, (uintptr_t)from) || *from != caller.pc))
      return shstk_capture_from(caller, frames, max);
    count = smaller(max, (size_t)((const uint64_t *)region_end(region) - from));
  } else {
    const struct shstk_soft_stack *stack = shstk_soft_current;
    if (UNLIKELY(!stack || max == 0 || !soft_top_is_live(stack, from = stack->top, caller.sp)))
      return shstk_capture_from(caller, frames, max);
    count = smaller(max - 1, (size_t)(stack->base - from));
    *to++ = (void *)caller.pc;
    uint64_t restorer = shstk_process.restorer;
    if (restorer)
      return copy_all(to, from, count, restorer) ? 1 + count
                                                 : shstk_capture_from(caller, frames, max);
  }
  if (UNLIKELY(!copy_all(to, from, count, 0)))
    return shstk_capture_from(caller, frames, max);
  return (size_t)(to - frames) + count;
}

#endif

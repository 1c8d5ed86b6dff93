/* The paths of shstk_copy, and the usual case of shstk_capture built on each. */
#include "runtime/stacks/capture.h"
#include "runtime/abi/shstk.h"
#include "runtime/arch/x86_64/copy.h"
#include "runtime/arch/x86_64/vectors.h"
#include "runtime/stacks/soft.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

typedef bool copy_all_function(void **to, const uint64_t *from, size_t count);

/* Once everything is copied, only the first token remains to be found. */
static size_t count_before_token(const uint64_t *from, size_t count) {
  size_t i = 0;
  while (i < count && !(from[i] & TOKEN_BIT))
    i++;
  return i;
}

static inline size_t smaller(size_t a, size_t b) {
  return a < b ? a : b;
}

/* Handles a known stack that has no token and no abandoned entry, and hands all else on by a tail
 * call. With no other call in it, it needs no frame and saves no register. */
ALWAYS size_t capture(void **frames, size_t max, const void *return_slot,
                      copy_all_function *copy_all) {
  const uint64_t *from = (const uint64_t *)read_ssp();
  uint64_t return_address = *(const uint64_t *)return_slot;
  void **to = frames;
  size_t count;
  if (from) {
    region_t region = shstk_self.region;
    if (UNLIKELY(!region_holds(region, (uintptr_t)from) || *from != return_address))
      return shstk_capture_from(return_slot, frames, max);
    count = smaller(max, (size_t)((const uint64_t *)region_end(region) - from));
  } else {
    const struct shstk_soft_stack *stack = shstk_soft_current;
    if (UNLIKELY(!stack || max == 0 ||
                 !soft_is_settled(stack, from = stack->top, (uintptr_t)return_slot + sizeof *from)))
      return shstk_capture_from(return_slot, frames, max);
    count = smaller(max - 1, (size_t)(stack->base - from));
    *to++ = (void *)return_address;
  }
  if (UNLIKELY(!copy_all(to, from, count)))
    return shstk_capture_from(return_slot, frames, max);
  return (size_t)(to - frames) + count;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): TARGET is an attribute. */
#define DEFINE_PATH(name, TARGET)                                                                  \
  TARGET size_t shstk_copy_##name(void **to, const uint64_t *from, size_t count) {                 \
    return copy_all_##name(to, from, count) ? count : count_before_token(from, count);             \
  }                                                                                                \
  TARGET __attribute__((noinline, aligned(64))) static size_t capture_##name(                      \
      void **frames, size_t max, const void *return_slot) {                                        \
    return capture(frames, max, return_slot, copy_all_##name);                                     \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_PATH(sse2, SSE2)
DEFINE_PATH(avx2, AVX2)
DEFINE_PATH(avx512, AVX512)

__attribute__((noinline)) size_t(shstk_capture)(void **frames, size_t max) {
  unsigned char path = __atomic_load_n(&shstk_copy_path, __ATOMIC_RELAXED);
  if (path == COPY_AVX512)
    return capture_avx512(frames, max, SHSTK_RETURN_SLOT());
  if (path == COPY_AVX2)
    return capture_avx2(frames, max, SHSTK_RETURN_SLOT());
  if (path == COPY_SSE2)
    return capture_sse2(frames, max, SHSTK_RETURN_SLOT());
  return shstk_capture_from(SHSTK_RETURN_SLOT(), frames, max);
}

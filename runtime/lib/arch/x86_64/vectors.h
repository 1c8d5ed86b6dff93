/* The vector loops. Tokens are rare, so each copies all `count` entries while it ORs them together,
 * tests the sign bits once, and returns false if there was a token. The last vector overlaps the
 * one before it, so nothing beyond `count` is touched. */
#ifndef RUNTIME_LIB_ARCH_X86_64_VECTORS_H
#define RUNTIME_LIB_ARCH_X86_64_VECTORS_H

#include <immintrin.h>

#include "runtime/lib/arch/arch.h"

#define SSE2
#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512f,avx512dq")))

ALWAYS_INLINE __m128i move_2(void **to, const uint64_t *from, size_t at) {
  __m128i entries = _mm_loadu_si128((const void *)(from + at));
  _mm_storeu_si128((void *)(to + at), entries);
  return entries;
}

AVX2 ALWAYS_INLINE __m256i move_4(void **to, const uint64_t *from, size_t at) {
  __m256i entries = _mm256_loadu_si256((const void *)(from + at));
  _mm256_storeu_si256((void *)(to + at), entries);
  return entries;
}

AVX512 ALWAYS_INLINE __m512i move_8(void **to, const uint64_t *from, size_t at) {
  __m512i entries = _mm512_loadu_si512(from + at);
  _mm512_storeu_si512(to + at, entries);
  return entries;
}

#define MOVE_TWO(move, width, at) (move(to, from, at) | move(to, from, (at) + (width)))
#define MOVE_FOUR(move, width, at)                                                                 \
  (MOVE_TWO(move, width, at) | MOVE_TWO(move, width, (at) + 2 * (width)))

/* The OR of count >= width entries, moved by a function that takes `width` at a time. Up to eight
 * vectors go without a loop, half from each end. Beyond that it pays to align the stores. */
#define MOVE_ALL(move, width)                                                                      \
  __extension__({                                                                                  \
    __typeof__(move(to, from, 0)) seen;                                                            \
    if (count > 8 * (width)) {                                                                     \
      seen = move(to, from, 0);                                                                    \
      size_t i = (width) - (uintptr_t)to / sizeof *to % (width);                                   \
      for (; i < count - 4 * (width); i += 4 * (width))                                            \
        seen |= MOVE_FOUR(move, width, i);                                                         \
      seen |= MOVE_FOUR(move, width, count - 4 * (width));                                         \
    } else if (count > 4 * (width)) {                                                              \
      seen = MOVE_FOUR(move, width, 0) | MOVE_FOUR(move, width, count - 4 * (width));              \
    } else if (count > 2 * (width)) {                                                              \
      seen = MOVE_TWO(move, width, 0) | MOVE_TWO(move, width, count - 2 * (width));                \
    } else {                                                                                       \
      seen = move(to, from, 0) | move(to, from, count - (width));                                  \
    }                                                                                              \
    seen;                                                                                          \
  })

SSE2 ALWAYS_INLINE bool copy_all_sse2(void **to, const uint64_t *from, size_t count) {
  if (count >= 2)
    return !_mm_movemask_pd(_mm_castsi128_pd(MOVE_ALL(move_2, 2)));
  if (count == 1)
    to[0] = (void *)from[0];
  return count == 0 || (int64_t)from[0] >= 0;
}

AVX2 ALWAYS_INLINE bool copy_all_avx2(void **to, const uint64_t *from, size_t count) {
  if (__builtin_expect(count < 4, 0))
    return copy_all_sse2(to, from, count);
  return !_mm256_movemask_pd(_mm256_castsi256_pd(MOVE_ALL(move_4, 4)));
}

AVX512 ALWAYS_INLINE bool copy_all_avx512(void **to, const uint64_t *from, size_t count) {
  if (__builtin_expect(count < 8, 0))
    return copy_all_avx2(to, from, count);
  return !_mm512_movepi64_mask(MOVE_ALL(move_8, 8));
}

#endif

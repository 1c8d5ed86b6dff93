/* Tokens are rare. So each path copies everything while it ORs the entries together, tests the sign
 * bits once, and only then looks for the token. The last vector overlaps the one before it. */
#include <immintrin.h>

#include "runtime/copy/copy.h"

#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512f,avx512dq")))

__attribute__((noinline)) static size_t copy_singly(void **to, const uint64_t *from, size_t count) {
  size_t i = 0;
  for (; i < count && (int64_t)from[i] >= 0; i++)
    to[i] = (void *)from[i];
  return i;
}

static inline __m128i move_2(void **to, const uint64_t *from, size_t at) {
  __m128i entries = _mm_loadu_si128((const void *)(from + at));
  _mm_storeu_si128((void *)(to + at), entries);
  return entries;
}

AVX2 static inline __m256i move_4(void **to, const uint64_t *from, size_t at) {
  __m256i entries = _mm256_loadu_si256((const void *)(from + at));
  _mm256_storeu_si256((void *)(to + at), entries);
  return entries;
}

AVX512 static inline __m512i move_8(void **to, const uint64_t *from, size_t at) {
  __m512i entries = _mm512_loadu_si512(from + at);
  _mm512_storeu_si512(to + at, entries);
  return entries;
}

size_t shstk_copy_sse2(void **to, const uint64_t *from, size_t count) {
  if (count < 2)
    return copy_singly(to, from, count);
  __m128i seen = move_2(to, from, count - 2);
  size_t i = 0;
  for (; i + 8 <= count; i += 8)
    seen |= move_2(to, from, i) | move_2(to, from, i + 2) | move_2(to, from, i + 4) |
            move_2(to, from, i + 6);
  for (; i + 2 < count; i += 2)
    seen |= move_2(to, from, i);
  return _mm_movemask_pd(_mm_castsi128_pd(seen)) ? copy_singly(to, from, count) : count;
}

AVX2 size_t shstk_copy_avx2(void **to, const uint64_t *from, size_t count) {
  if (count < 4)
    return copy_singly(to, from, count);
  __m256i seen = move_4(to, from, count - 4);
  size_t i = 0;
  for (; i + 16 <= count; i += 16)
    seen |= move_4(to, from, i) | move_4(to, from, i + 4) | move_4(to, from, i + 8) |
            move_4(to, from, i + 12);
  for (; i + 4 < count; i += 4)
    seen |= move_4(to, from, i);
  return _mm256_movemask_pd(_mm256_castsi256_pd(seen)) ? copy_singly(to, from, count) : count;
}

AVX512 size_t shstk_copy_avx512(void **to, const uint64_t *from, size_t count) {
  if (count < 8)
    return shstk_copy_avx2(to, from, count);
  __m512i seen = move_8(to, from, count - 8);
  size_t i = 0;
  for (; i + 32 <= count; i += 32)
    seen |= move_8(to, from, i) | move_8(to, from, i + 8) | move_8(to, from, i + 16) |
            move_8(to, from, i + 24);
  for (; i + 8 < count; i += 8)
    seen |= move_8(to, from, i);
  return _mm512_movepi64_mask(seen) ? copy_singly(to, from, count) : count;
}

/* The copy at the heart of a capture, in Advanced SIMD, which every CPU has. SVE would be no wider
 * on most, and a thread's first use of it after a system call may trap. Only inline.h includes
 * this.
 *
 * Tokens are rare, so all `count` entries are copied while their signs are ORed together, and the
 * result is tested once. The last vectors overlap those before, so nothing beyond is touched. */
#ifndef RUNTIME_LIB_ARCH_AARCH64_VECTORS_H
#define RUNTIME_LIB_ARCH_AARCH64_VECTORS_H

struct vector_copy {
  uint64_t *to;
  const uint64_t *from;
  uint64x2_t low, span; /* a token points among the entries, which no return address does */
};

/* Sets the sign bit for a token, and leaves it set in a negative word. */
ALWAYS_INLINE uint64x2_t signs_of(const struct vector_copy *copy, uint64x2_t entries) {
  return entries | vcltq_u64(entries - copy->low, copy->span);
}

ALWAYS_INLINE uint64x2_t move_1(const struct vector_copy *copy) {
  uint64x2_t entry = vld1q_dup_u64(copy->from);
  __builtin_memcpy(copy->to, &entry, sizeof *copy->to);
  return signs_of(copy, entry);
}

ALWAYS_INLINE uint64x2_t move_2(const struct vector_copy *copy, size_t at) {
  uint64x2_t entries = vld1q_u64(copy->from + at);
  __builtin_memcpy(copy->to + at, &entries, sizeof entries);
  return signs_of(copy, entries);
}

/* Both loads come first, so that they pair, and the stores too. */
ALWAYS_INLINE uint64x2_t move_4(const struct vector_copy *copy, size_t at) {
  uint64x2_t first = vld1q_u64(copy->from + at), second = vld1q_u64(copy->from + at + 2);
  __builtin_memcpy(copy->to + at, &first, sizeof first);
  __builtin_memcpy(copy->to + at + 2, &second, sizeof second);
  return signs_of(copy, first) | signs_of(copy, second);
}

ALWAYS_INLINE uint64x2_t move_8(const struct vector_copy *copy, size_t at) {
  return move_4(copy, at) | move_4(copy, at + 4);
}

/* Returns false if a token was among the entries. */
ALWAYS_INLINE bool copy_all(void **to, const uint64_t *from, size_t count) {
  uint64_t low = signal_token_at(from);
  const struct vector_copy copy = {(uint64_t *)to, from, vdupq_n_u64(low),
                                   vdupq_n_u64((uintptr_t)(from + count) - low)};
  uint64x2_t signs = vdupq_n_u64(0);
  if (count >= 8) {
    for (size_t at = 0; at < count - 8; at += 8)
      signs |= move_8(&copy, at);
    signs |= move_8(&copy, count - 8);
  } else if (count >= 4) {
    signs = move_4(&copy, 0) | move_4(&copy, count - 4);
  } else if (count >= 2) {
    signs = move_2(&copy, 0) | move_2(&copy, count - 2);
  } else if (count == 1) {
    signs = move_1(&copy);
  }
  return (int64_t)(signs[0] | signs[1]) >= 0;
}

#endif

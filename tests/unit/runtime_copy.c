// Each vector path against a plain loop: at every length, alignment and place of a token.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "runtime/lib/arch/arch.h"
#include "runtime/lib/sys/system.h"

enum {
  LONGEST = 144, // three turns of the widest loop, and its ends
  ALIGNMENTS = 8,
  PAGE_ENTRIES = 512,
};
#define UNTOUCHED ((void *)0x5a5a5a5a)

static uint64_t *source; // a page between guard pages
static void **target;

#ifdef __aarch64__
typedef size_t copy_function(void **to, const uint64_t *from, size_t count);

// A signal's token, or now and then a software stack's free entry.
static uint64_t token_at(const uint64_t *entry) {
  return (uintptr_t)entry % 40 ? (uintptr_t)source : UINT64_MAX;
}
#else
static uint64_t token_at(const uint64_t *entry) {
  return (uintptr_t)entry | UINT64_C(1) << 63;
}
#endif

static size_t plain_length(const uint64_t *from, size_t count) {
  size_t length = 0;
  while (length < count && from[length] != token_at(&from[length]))
    length++;
  return length;
}

static void compare(copy_function *copy, void **to, const uint64_t *from, size_t count) {
  for (void **entry = to - 1; entry <= to + count; entry++)
    *entry = UNTOUCHED;
  size_t expected = plain_length(from, count);
  if (copy(to, from, count) != expected || memcmp(to, from, expected * sizeof *from) != 0 ||
      to[-1] != UNTOUCHED || to[count] != UNTOUCHED)
    fail_msg("%zu entries from %p to %p, %zu before a token", count, from, to, expected);
}

static void compare_with_tokens(copy_function *copy, void **to, uint64_t *from, size_t count) {
  for (size_t i = 0; i < PAGE_ENTRIES; i++)
    source[i] = token_at(&source[i]); // Those around the range must not count.
  for (size_t i = 0; i < count; i++)
    from[i] = INT64_MAX - i; // Every other sign bit is set, at any width.
  compare(copy, to, from, count);
  for (size_t i = 0; i < count; i++) {
    from[i] = token_at(&from[i]);
    compare(copy, to, from, count);
    from[i] = INT64_MAX - i;
  }
  for (size_t i = count; i-- > 0;) {
    from[i] = token_at(&from[i]);
    compare(copy, to, from, count);
  }
}

// Alignment 0 puts the range against a guard page, where reading past it faults.
static void check_copy(copy_function *copy) {
  for (size_t count = 0; count <= LONGEST; count++) {
    for (size_t from = 0; from < ALIGNMENTS; from++) {
      for (size_t to = 1; to <= ALIGNMENTS; to++)
        compare_with_tokens(copy, target + to, source + from, count);
      compare_with_tokens(copy, target + 1, source + PAGE_ENTRIES - count - from, count);
    }
  }
}

#ifdef __aarch64__
static size_t copy_entries(void **to, const uint64_t *from, size_t count) {
  return arch_copy_entries(to, from, count);
}

static void advanced_simd_agrees(void **state) {
  (void)state;
  check_copy(copy_entries);
}
#else
static void check_path(enum copy_path path, copy_function *copy) {
  if (path > shstk_copy_widest())
    skip();
  check_copy(copy);
}

static void sse2_agrees(void **state) {
  (void)state;
  check_path(COPY_SSE2, shstk_copy_sse2);
}

static void avx2_agrees(void **state) {
  (void)state;
  check_path(COPY_AVX2, shstk_copy_avx2);
}

static void avx512_agrees(void **state) {
  (void)state;
  check_path(COPY_AVX512, shstk_copy_avx512);
}

static void the_first_copy_chooses(void **state) {
  (void)state;
  enum copy_path expected = __builtin_cpu_supports("avx512vbmi2") ? COPY_AVX512
                            : __builtin_cpu_supports("avx2")      ? COPY_AVX2
                                                                  : COPY_SSE2;
  assert_int_equal(shstk_copy_path, COPY_UNCHOSEN);
  compare_with_tokens(shstk_copy, target + 1, source, LONGEST);
  assert_int_equal(shstk_copy_path, expected);
}
#endif

int main(void) {
  source = shstk_map_guarded(PAGE_BYTES);
  target = shstk_map_guarded(PAGE_BYTES);
  const struct CMUnitTest tests[] = {
#ifdef __aarch64__
      cmocka_unit_test(advanced_simd_agrees),
#else
      cmocka_unit_test(the_first_copy_chooses),
      cmocka_unit_test(sse2_agrees),
      cmocka_unit_test(avx2_agrees),
      cmocka_unit_test(avx512_agrees),
#endif
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

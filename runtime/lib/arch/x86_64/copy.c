/* The paths of shstk_copy. One is chosen at the first copy: an IFUNC or a constructor would come
 * too late for a capture in another constructor, or in a static program's start-up. */
#include <cpuid.h>

#include "runtime/lib/arch/x86_64/vectors.h"

/* The register sets that the kernel must save, as bits of XCR0. */
#define STATE_AVX 0x06U
#define STATE_AVX512 0xe6U

unsigned char shstk_copy_path = COPY_UNCHOSEN;

/* Once everything is copied, only the first token remains to be found. */
static size_t count_before_token(const uint64_t *from, size_t count) {
  size_t i = 0;
  while (i < count && !arch_is_token(&from[i]))
    i++;
  return i;
}

SSE2 size_t shstk_copy_sse2(void **to, const uint64_t *from, size_t count) {
  return copy_all_sse2(to, from, count) ? count : count_before_token(from, count);
}

AVX2 size_t shstk_copy_avx2(void **to, const uint64_t *from, size_t count) {
  return copy_all_avx2(to, from, count) ? count : count_before_token(from, count);
}

AVX512 size_t shstk_copy_avx512(void **to, const uint64_t *from, size_t count) {
  return copy_all_avx512(to, from, count) ? count : count_before_token(from, count);
}

static bool kernel_saves(unsigned state) {
  unsigned low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return (low & state) == state;
}

enum copy_path shstk_copy_widest(void) {
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE) || !kernel_saves(STATE_AVX) ||
      !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2))
    return COPY_SSE2;
  /* VBMI2 is not used. It rules out the early CPUs that 512-bit vectors slow down. */
  bool wide = b & bit_AVX512F && b & bit_AVX512DQ && c & bit_AVX512VBMI2;
  return wide && kernel_saves(STATE_AVX512) ? COPY_AVX512 : COPY_AVX2;
}

size_t shstk_copy_first(void **to, const uint64_t *from, size_t count) {
  __atomic_store_n(&shstk_copy_path, shstk_copy_widest(), __ATOMIC_RELAXED);
  return shstk_copy_sse2(to, from, count);
}

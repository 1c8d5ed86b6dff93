/* shstk_capture, with its usual case compiled once for each width of vector. */
#include "runtime/abi/shstk.h"
#include "runtime/lib/arch/x86_64/vectors.h"
#include "runtime/lib/trace/usual.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): TARGET is an attribute. */
#define DEFINE_PATH(name, TARGET)                                                                  \
  TARGET __attribute__((noinline, aligned(64))) static size_t capture_##name(                      \
      void **frames, size_t max, struct caller caller) {                                           \
    return capture_usual(frames, max, caller, copy_all_##name);                                    \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_PATH(sse2, SSE2)
DEFINE_PATH(avx2, AVX2)
DEFINE_PATH(avx512, AVX512)

__attribute__((noinline)) size_t(shstk_capture)(void **frames, size_t max) {
  unsigned char path = __atomic_load_n(&shstk_copy_path, __ATOMIC_RELAXED);
  if (path == COPY_AVX512)
    return capture_avx512(frames, max, CALLER());
  if (path == COPY_AVX2)
    return capture_avx2(frames, max, CALLER());
  if (path == COPY_SSE2)
    return capture_sse2(frames, max, CALLER());
  return shstk_capture_from(CALLER(), frames, max);
}

/* The copy at the heart of a capture, in the widest vectors that the CPU has. */
#ifndef RUNTIME_LIB_ARCH_X86_64_COPY_H
#define RUNTIME_LIB_ARCH_X86_64_COPY_H

#include <stddef.h>
#include <stdint.h>

/* As arch_copy_entries. A token is an entry with bit 63 set. */
typedef size_t copy_function(void **to, const uint64_t *from, size_t count);

enum copy_path {
  COPY_UNCHOSEN,
  COPY_SSE2,
  COPY_AVX2,
  COPY_AVX512,
};

#pragma GCC visibility push(hidden)

copy_function shstk_copy_sse2, shstk_copy_avx2, shstk_copy_avx512, shstk_copy_first;

/* The widest path that this CPU and kernel allow. All the narrower ones work too. */
enum copy_path shstk_copy_widest(void);

/* A number and not a function pointer: a wild write to it cannot send a crash report astray. */
extern unsigned char shstk_copy_path;

#pragma GCC visibility pop

static inline size_t shstk_copy(void **to, const uint64_t *from, size_t count) {
  unsigned char path = __atomic_load_n(&shstk_copy_path, __ATOMIC_RELAXED);
  if (path == COPY_AVX512)
    return shstk_copy_avx512(to, from, count);
  if (path == COPY_AVX2)
    return shstk_copy_avx2(to, from, count);
  return (path == COPY_SSE2 ? shstk_copy_sse2 : shstk_copy_first)(to, from, count);
}

#endif

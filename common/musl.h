/* What the sources take from glibc's headers, and musl's lack. A build on musl includes this before
 * each file. */
#ifndef COMMON_MUSL_H
#define COMMON_MUSL_H
#ifndef __ASSEMBLER__

#include <elf.h>
#include <errno.h>
#include <libgen.h>
#include <string.h>

/* GNU's basename, which never changes its argument. */
static inline char *last_component(const char *path) {
  const char *slash = strrchr(path, '/');
  return (char *)(slash ? slash + 1 : path);
}
#define basename(path) last_component(path)

#define TEMP_FAILURE_RETRY(call)                                                                   \
  ({                                                                                               \
    long outcome;                                                                                  \
    while ((outcome = (call)) == -1 && errno == EINTR)                                             \
      continue;                                                                                    \
    outcome;                                                                                       \
  })

#ifndef GNU_PROPERTY_X86_FEATURE_1_AND
#define GNU_PROPERTY_X86_FEATURE_1_AND 0xc0000002
#define GNU_PROPERTY_X86_FEATURE_1_SHSTK (1U << 1)
#endif
#ifndef GNU_PROPERTY_AARCH64_FEATURE_1_AND
#define GNU_PROPERTY_AARCH64_FEATURE_1_AND 0xc0000000
#endif
#ifndef R_AARCH64_IRELATIVE
#define R_AARCH64_IRELATIVE 1032
#endif

#endif
#endif

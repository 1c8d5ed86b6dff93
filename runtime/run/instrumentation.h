/* How much of a file has a software shadow stack, by the records that shstk-cc has left in it. */
#ifndef RUNTIME_RUN_INSTRUMENTATION_H
#define RUNTIME_RUN_INSTRUMENTATION_H

#include "runtime/abi/coverage.h"
#include "runtime/run/elf_file.h"

struct instrumentation {
  bool linked;                        /* it is linked with the software stack */
  bool has_hooks;                     /* only a gate brings the hooks into a link */
  size_t by_coverage[COVERAGE_COUNT]; /* the functions that shstk-cc compiled */
  size_t unrecorded;                  /* the other functions that have CFI */
};

/* Takes an ELF_NATIVE file. */
struct instrumentation instrumentation_of(const struct file *file);

/* The functions whose calls are recorded, or that need nothing for that. */
static inline size_t instrumentation_covered(const struct instrumentation *found) {
  return found->linked
             ? found->by_coverage[COVERAGE_GATES] + found->by_coverage[COVERAGE_NEEDS_NONE]
             : 0;
}

#endif

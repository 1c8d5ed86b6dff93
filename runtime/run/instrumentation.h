/* Whether a file was built for the software shadow stack. The link's flags alone bring the hooks
 * in, so the proof is in the functions that call them. */
#ifndef SHSTK_RUN_INSTRUMENTATION_H
#define SHSTK_RUN_INSTRUMENTATION_H

#include "runtime/run/calls.h"

struct instrumentation {
  bool linked;                /* it has hooks, or refers to the runtime's software stack */
  size_t by_kind[HOOK_KINDS]; /* the functions that call an entry hook */
  size_t instrumented;        /* their sum */
  size_t functions;           /* instrumented or not; 0 if that is unknown */
};

/* Takes an ELF_NATIVE file. */
struct instrumentation instrumentation_of(const struct file *file);

#endif

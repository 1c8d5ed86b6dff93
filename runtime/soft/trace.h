/* Traces from a software stack, with the help of unwind rules. All of it is safe in a handler. */
#ifndef SHSTK_SOFT_TRACE_H
#define SHSTK_SOFT_TRACE_H

#include "runtime/capture.h"
#include "runtime/unwind/walk.h"

bool shstk_soft_in_hook(uintptr_t pc);

/* Whether the function has called an entry hook by the time that it reaches `pc`. False also where
 * that is not known, as in a cold part. */
bool shstk_soft_has_entry_hook(uintptr_t pc);

/* Whether uninstrumented code lies between any two of these return addresses. */
bool shstk_soft_has_holes(void *const *frames, size_t count);

/* Copies the entries of the walk's frame and its callers, less those that it proves dead. With
 * `fills`, adds the return addresses of the uninstrumented functions between them, where they are
 * sure. */
size_t shstk_soft_live_entries(struct walk walk, struct entries entries, bool fills, void **frames,
                               size_t max);

#endif

/* The crash report. Apart from set-up, it trusts neither the heap nor the ordinary stack. */
#ifndef SHSTK_REPORT_H
#define SHSTK_REPORT_H

#include "runtime/thread.h"

/* Records a fatal signal in the registry, and writes the report. All signals must be blocked. */
void shstk_report_write(const siginfo_t *info, const ucontext_t *context);

/* Says in words which signal it was, where it struck and what it means. */
void shstk_report_describe(int descriptor, const siginfo_t *info, const ucontext_t *context,
                           enum shstk_cause cause);

/* Tells an overwritten return address from a switch of stacks, for a SEGV_CPERR. */
enum shstk_cause shstk_report_cause(const siginfo_t *info, const ucontext_t *context);

/* As shstk_capture_interrupted, with the holes of a software stack filled where that is sure. */
size_t shstk_report_frames(const ucontext_t *context, void **frames, size_t max);

/* Finds shstk-symbolize, ahead of need. */
void shstk_symbolizer_locate(void);
bool shstk_symbolizer_found(void);

/* Runs it from one descriptor to another, and stops it at a deadline. Returns whether it finished
 * and succeeded. */
bool shstk_symbolizer_run(int input, int output);

/* Calls a function on the stack that ends at `top`. */
void shstk_call_on_stack(void *argument, void (*function)(void *), char *top);

#endif

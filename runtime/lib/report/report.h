/* The crash report. Apart from set-up, it trusts neither the heap nor the ordinary stack. */
#ifndef RUNTIME_LIB_REPORT_REPORT_H
#define RUNTIME_LIB_REPORT_REPORT_H

#include "runtime/lib/fault/fault.h"

/* Notes where the report is to go, and finds the symbolizer. Returns 0 or -ENAMETOOLONG. */
int shstk_report_prepare(const char *path);

/* Records a fatal signal in the registry, and writes the report. All signals must be blocked. */
void shstk_report_write(const siginfo_t *info, const ucontext_t *context);

/* Names the cause of a refused return that the program's own handler is about to get. */
void shstk_report_return_fault(const struct return_fault *fault);

/* Says in words which signal it was, where it struck and what it means. */
void shstk_report_describe(int descriptor, const siginfo_t *info, const struct return_fault *fault);

/* Says where a refused return should have gone, and why it did not. */
void shstk_report_explain(int descriptor, const struct return_fault *fault, bool before_trace);

/* Finds shstk-symbolize, ahead of need. */
void shstk_symbolizer_locate(void);
bool shstk_symbolizer_found(void);

/* Runs it from one descriptor to another, and stops it at a deadline. Returns whether it finished
 * and succeeded. */
bool shstk_symbolizer_run(int input, int output);

#endif

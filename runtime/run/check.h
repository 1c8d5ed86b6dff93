/* shstk-run --check. */
#ifndef SHSTK_RUN_CHECK_H
#define SHSTK_RUN_CHECK_H

#include "runtime/run/machine.h"

/* Prints the findings. Returns whether the program, or any if it is null, would get a shadow
 * stack. */
bool check(const struct machine *machine, const struct program *program);

/* The findings on whether and where a crash leaves a core. */
void check_cores(void);

#endif

/* shstk-run --check. */
#ifndef RUNTIME_RUN_CHECK_H
#define RUNTIME_RUN_CHECK_H

#include "runtime/run/machine.h"
#include "runtime/run/objects.h"

/* Prints the findings. Returns whether the program, or any if it is null, would get a hardware
 * shadow stack. */
bool check(const struct machine *machine, const struct program *program);

/* The same for the software one, and nothing of the machine. All libraries must be found. */
bool check_software_only(const struct program *program);

/* The findings on instrumentation. Returns whether the program itself is instrumented, and no
 * object has lost its compile flags. */
bool check_software(const struct object *objects);

/* A sentence that sums them up, or null if no object is instrumented. */
const char *software_verdict(const struct object *objects);

/* The findings on whether and where a crash leaves a core. */
void check_cores(void);

#endif

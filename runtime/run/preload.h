/* Finding the runtime, and putting it in the environment. */
#ifndef RUNTIME_RUN_PRELOAD_H
#define RUNTIME_RUN_PRELOAD_H

#include "runtime/run/program.h"

/* Finds the library that was built or installed with this program. */
struct problem preload_find(const char **library);

/* Puts it first in LD_PRELOAD, before the user's own. */
void preload_add(const char *library);

/* setenv, or exit. */
void set_variable(const char *name, const char *value);

#endif

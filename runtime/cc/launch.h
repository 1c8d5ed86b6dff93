/* Running a compiler's command so that what it makes has a software shadow stack. */
#ifndef RUNTIME_CC_LAUNCH_H
#define RUNTIME_CC_LAUNCH_H

#include "runtime/cc/jobs.h"

/* These run the compiler on another machine. */
#define REMOTE_LAUNCHERS "distcc icecc"

/* `compiler` points into `words`, past any launchers such as ccache. */
_Noreturn void launch(char **words, char **compiler, const struct jobs *jobs);

#endif

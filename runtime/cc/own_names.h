/* A static program reaches the runtime's wrappers through the linker's --wrap. That would also
 * capture a function or a variable of the program's own that has such a name, as `clone` or
 * `signal`, and would bring to life a `__wrap_NAME` that the program has for some other link. */
#ifndef RUNTIME_CC_OWN_NAMES_H
#define RUNTIME_CC_OWN_NAMES_H

#include "runtime/cc/command.h"

/* Takes our --wrap out of a linker's command for each such name. Only the linker can tell which
 * definitions a link takes in, so this makes a trial link. */
void own_names_spare(struct command *link);

#endif

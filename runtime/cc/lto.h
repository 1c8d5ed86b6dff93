/* Clang's link-time optimization makes its code inside the linker, where no assembler runs. So
 * there are two links. The first has the optimizer write assembly, and stops. That goes through the
 * pass, and the second link takes the objects in place of what the optimizer would have made. */
#ifndef RUNTIME_CC_LTO_H
#define RUNTIME_CC_LTO_H

#include <stdbool.h>

#include "runtime/cc/command.h"

/* Whether the linker is lld, which optimizes any bitcode that it is given. The others load a
 * plugin.
 */
bool lto_is_built_in(const struct command *link);
bool lto_is_possible(const struct command *link);
bool lto_is_asked_for(const struct command *link);

/* The start of a warning, which the reason completes. */
#define LTO_IS_LOST "code from link-time optimization gets no shadow stack: "

/* Returns the linker's status. If the two links cannot be done, it makes the plain one and says so.
 */
int lto_link(const struct command *link);

#endif

/* shstk-cc's stand-in for the linker, and how the launcher sets it up. It runs the real linker in
 * two kinds of link: a static one, and one in which Clang's link-time optimization may make code.
 */
#ifndef RUNTIME_CC_LINKERS_H
#define RUNTIME_CC_LINKERS_H

#include "runtime/cc/installation.h"
#include "runtime/cc/jobs.h"

/* Whether the linker may be given LLVM's bitcode. */
bool linkers_may_optimize(const struct jobs *jobs);

/* Has the compiler run our linker, if the link needs it. `compiler` is the command without its
 * launchers. */
void linkers_interpose(struct command *command, const struct installation *installation,
                       const struct jobs *jobs, const struct command *compiler);

/* The program `ld`. Returns its exit status. */
int linkers_stand_in(char **arguments);

#endif

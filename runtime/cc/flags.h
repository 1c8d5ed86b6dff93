/* What shstk-cc adds to a compiler's command, after the program's own arguments. */
#ifndef RUNTIME_CC_FLAGS_H
#define RUNTIME_CC_FLAGS_H

#include "runtime/cc/installation.h"
#include "runtime/cc/jobs.h"

void flags_add_headers(struct command *command, const struct installation *installation);

/* Has the compiler write what the pass must read. */
void flags_add_for_pass(struct command *command, const struct jobs *jobs);

/* Has Clang run a separate assembler, and write for it all that it would for its own. */
void flags_add_separate_assembler(struct command *command, const struct jobs *jobs);

void flags_add_libraries(struct command *command, const struct installation *installation,
                         const struct jobs *jobs);

#endif

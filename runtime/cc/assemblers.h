/* shstk-cc's stand-in for the assembler, and how the launcher sets it up. The compiler finds it
 * through -B, and runs it as `as`. It adds the gates to what the compiler has written, and hands
 * that to the assembler that a plain build would have used: for Clang, its own. */
#ifndef RUNTIME_CC_ASSEMBLERS_H
#define RUNTIME_CC_ASSEMBLERS_H

#include "runtime/cc/files.h"
#include "runtime/cc/jobs.h"

/* Tells our assembler, through the environment, what the real one is. */
void assemblers_announce(const struct jobs *jobs, const char *compiler);

/* The program `as`. Returns its exit status. */
int assemblers_stand_in(char **words);

/* Writes a compiler's assembly to a file, with gates. */
void assemblers_add_gates(struct content assembly, const char *output);

/* Adds the gates, and runs the real assembler with these arguments. Returns its status. */
int assemblers_run(struct content assembly, const struct command *arguments, FILE *errors);

/* Works as assemblers_run does. If Clang cannot assemble its own text, the source is compiled again
 * without gates, so that a real mistake shows in Clang's own words. */
int assemblers_run_or_recompile(struct content assembly, const struct command *arguments);

#endif

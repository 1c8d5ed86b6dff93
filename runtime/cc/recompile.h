/* Compiling one of Clang's sources again, from within our assembler, where the text that Clang has
 * written for a separate assembler will not do. */
#ifndef RUNTIME_CC_RECOMPILE_H
#define RUNTIME_CC_RECOMPILE_H

#include <stdbool.h>

#include "runtime/cc/command.h"
#include "runtime/cc/files.h"

/* Passes down the compiler's command, as it is before Clang is given a separate assembler. */
void recompile_announce(const struct command *compiler);

/* A plain build gives each asm statement a parser of its own, and forgets its macros, register
 * aliases and modes at its end. Returns whether the text has a statement that leaves such state. */
bool recompile_is_needed(const struct content *assembly);

/* The job that would have made an object from the same source, or one with no words. */
struct command recompile_find_job(const struct content *assembly);

/* Runs that job, for an object or for assembly in which each asm statement has been parsed and
 * written out again. Returns its status. */
int recompile_to_object(const struct command *job, const char *output);
int recompile_to_assembly(const struct command *job, const char *output, FILE *errors);

#endif

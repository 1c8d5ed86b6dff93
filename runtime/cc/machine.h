/* What shstk-cc needs to know of the compilers' options for an instruction set. Lists of words are
 * as is_one_of takes them. */
#ifndef RUNTIME_CC_MACHINE_H
#define RUNTIME_CC_MACHINE_H

#include "runtime/cc/jobs.h"

/* With these options, Clang scatters a function's blocks over symbols and sections of their own. */
#define SPLIT_FUNCTIONS                                                                            \
  "-fbasic-block-sections=* -fsplit-machine-functions --lto-basic-block-sections=* "               \
  "-plugin-opt=-split-machine-functions"

/* Whether the jobs make code for the machine that the runtime was built for. */
bool machine_is_target(const struct jobs *jobs);

/* The option of a compiler's or a linker's job that rules gates out, or null. */
const char *machine_obstacle(const struct command *job);

/* Adds what Clang must be told for gates, beyond what any machine needs. */
void machine_add_clang_flags(struct command *command, const struct jobs *jobs);

/* Adds what makes `clang -cc1as` take every instruction that a function's attributes can enable. */
void machine_add_all_features(struct command *assembler, long clang_version);

#endif

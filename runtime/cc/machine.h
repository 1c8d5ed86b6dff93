/* What shstk-cc needs to know of the compilers' options for an instruction set. Lists of words are
 * as is_one_of takes them. */
#ifndef SHSTK_CC_MACHINE_H
#define SHSTK_CC_MACHINE_H

#include "runtime/cc/jobs.h"

/* What Clang must be told for inline code, beyond what any machine needs. */
extern const char machine_clang_inline_flags[];

/* Whether the jobs make code for the machine that the runtime was built for. */
bool machine_is_target(const struct jobs *jobs);

/* The option among the compiler's that rules inline code out, or null. */
const char *machine_obstacle(const struct jobs *jobs);

/* Whether the compiler would write its calls of the hooks wrongly. Our assembler mends them. */
bool machine_hooks_need_mending(const struct jobs *jobs);

#endif

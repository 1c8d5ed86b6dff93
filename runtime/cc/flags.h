/* What shstk-cc adds to a compiler's command. */
#ifndef SHSTK_CC_FLAGS_H
#define SHSTK_CC_FLAGS_H

#include "runtime/cc/jobs.h"

/* Where our files are. */
struct home {
  const char *libraries;
  const char *tools; /* our assembler, and a copy of the headers */
};

/* Exits if they are not there. */
struct home home_find(void);

void flags_add_headers(struct command *command, const struct home *home);

/* These come after the program's own, to override them. */
void flags_add_inline(struct command *command, enum family family);
void flags_add_hooks(struct command *command, enum family family);
void flags_add_libraries(struct command *command, const struct home *home, const struct jobs *jobs,
                         bool with_hooks);

#endif

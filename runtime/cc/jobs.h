/* What a compiler's command will do. The compiler is asked, with -###, for only it knows all its
 * options, and reads its response files, specs and configuration. */
#ifndef SHSTK_CC_JOBS_H
#define SHSTK_CC_JOBS_H

#include <stdbool.h>

#include "runtime/cc/command.h"

enum family {
  FAMILY_UNKNOWN,
  FAMILY_GCC,
  FAMILY_CLANG
};

struct jobs {
  enum family family;
  const char *banner;    /* all that the compiler said */
  const char *target;    /* as in x86_64-linux-gnu, or null */
  const char *assembler; /* the separate one that it will run, or null */
  bool preprocesses, compiles, links;
  struct command compiler_words, linker_words;
};

/* `compiler` is the program and its arguments. */
struct jobs jobs_ask(char *const *compiler);

/* The last of a job's words that is among `wanted`, as is_one_of takes them, or null. */
const char *jobs_find(const struct command *job, const char *wanted);

#endif

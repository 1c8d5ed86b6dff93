/* Whether the runtime can be preloaded into a program, judged from its files. */
#ifndef RUNTIME_RUN_PROGRAM_H
#define RUNTIME_RUN_PROGRAM_H

#include <stdbool.h>

/* What is wrong, in a phrase, and what to do about it. Both are null if nothing is. */
struct problem {
  const char *cause;
  const char *remedy;
};

struct program {
  const char *path;   /* what to pass to exec */
  const char *binary; /* what will run: the same, or a script's interpreter */
  const char *loader; /* that file's dynamic loader, or null */
  struct problem problem;
  bool rejects_runtime; /* its loader would trip over the library */
};

/* Looks for a program as execvp does. Returns 0, or the negative errno that exec would give. */
int program_find(const char *name, struct program *program);

/* The same for a file that is only to be read, so it may be the path of a shared library. */
int program_find_or_library(const char *name, struct program *program);

#endif

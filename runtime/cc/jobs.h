/* What a compiler's command will do. The compiler is asked, with -###, for only it knows all its
 * options, and reads its response files, specs and configuration. */
#ifndef RUNTIME_CC_JOBS_H
#define RUNTIME_CC_JOBS_H

#include <stdbool.h>

#include "runtime/cc/command.h"

enum compiler_kind {
  COMPILER_UNKNOWN,
  COMPILER_GCC,
  COMPILER_CLANG
};

struct jobs {
  enum compiler_kind kind;
  const char *target; /* as in x86_64-linux-gnu, or null */
  unsigned count, compile_count;
  bool preprocesses, links;
  bool assembles; /* in a job of its own, or as Clang compiles */
  bool is_static; /* it links a static program */
  bool has_unused_arguments;

  /* The last job of each kind. It has no words if there is none. */
  struct command compiler, assembler, linker;

  struct command *making_objects; /* those of Clang's that compile and assemble in one */
  size_t making_objects_count;

  struct command compiled_assembly; /* the files that compiling writes, where they are assembly */
  struct command given_assembly;    /* those that the assembler reads and no compiling writes */
};

/* `compiler` is the program and its arguments. */
struct jobs jobs_ask(char *const *compiler);

/* Reads the jobs from what -### prints, or from Clang's log of them. This cuts `text` up. */
struct jobs jobs_read(char *text);

#endif

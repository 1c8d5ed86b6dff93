#include "runtime/cc/linkers.h"

#include <stdlib.h>

#include "common/complain.h"
#include "common/program.h"
#include "runtime/cc/lto.h"
#include "runtime/cc/own_names.h"

#define ENV_LINKER "SHSTK_CC_LD"

bool linkers_may_optimize(const struct jobs *jobs) {
  return jobs->kind == COMPILER_CLANG && jobs->linker.count && lto_is_possible(&jobs->linker);
}

/* GCC puts its wrapper before each of its programs, the real linker among them. */
static void interpose_in_gcc(struct command *command, const struct installation *installation) {
  unsetenv(ENV_LINKER);
  if (command_find(command, "-wrapper"))
    return;
  command_add(command, "-wrapper");
  command_add(command, formatted("%s/link/ld", installation->tools));
}

/* A wrapper of Clang may drop the option, as afl-clang-lto does. */
static bool takes_linker(const struct command *compiler, const char *option) {
  struct command question = {0};
  command_extend(&question, compiler);
  command_add(&question, option);
  command_add(&question, NULL);
  struct command linker = jobs_ask((char *const *)question.words).linker;
  return linker.count && strcmp(linker.words[0], strchr(option, '=') + 1) == 0;
}

/* Clang chooses the linker's options by its name. */
static void interpose_in_clang(struct command *command, const struct installation *installation,
                               const struct command *linker, const struct command *compiler) {
  const char *option = formatted("--ld-path=%s/link/%s", installation->tools,
                                 lto_is_built_in(linker) ? "ld.lld" : "ld");
  setenv(ENV_LINKER, linker->words[0], 1);
  if (!lto_is_asked_for(linker) || takes_linker(compiler, option))
    command_add(command, option);
  else
    complain(LTO_IS_LOST "the compiler insists on %s", linker->words[0]);
}

void linkers_interpose(struct command *command, const struct installation *installation,
                       const struct jobs *jobs, const struct command *compiler) {
  if (!linkers_may_optimize(jobs) && !(jobs->links && jobs->is_static))
    return;
  if (jobs->kind == COMPILER_GCC)
    interpose_in_gcc(command, installation);
  else
    interpose_in_clang(command, installation, &jobs->linker, compiler);
}

int linkers_stand_in(char **arguments) {
  struct command link = command_import(ENV_LINKER);
  command_add_all(&link, arguments + 1);
  if (!link.count)
    return EXIT_LAUNCHER_FAILED;
  own_names_spare(&link);
  return lto_is_possible(&link) ? lto_link(&link) : command_run(&link, NULL, NULL);
}

#include "runtime/cc/launch.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "common/complain.h"
#include "common/program.h"
#include "runtime/cc/assemblers.h"
#include "runtime/cc/flags.h"
#include "runtime/cc/linkers.h"
#include "runtime/cc/machine.h"
#include "runtime/cc/recompile.h"

/* A GCC can be configured with a fixed assembler, and a wrapper may put its own first. */
static bool insists_on_assembler(const struct jobs *jobs, const char *compiler,
                                 const char *our_folder) {
  if (jobs->kind != COMPILER_GCC || !jobs->assembler.count ||
      !strchr(jobs->assembler.words[0], '/'))
    return false;
  struct jobs with_ours =
      jobs_ask((char *[]){(char *)compiler, formatted("-B%s", our_folder), "-c", "-xc", "-", NULL});
  return with_ours.assembler.count && !starts_with(with_ours.assembler.words[0], our_folder);
}

/* Why the compiler's code can have no gates, or null. */
static const char *obstacle(const struct jobs *jobs, const struct command *launchers,
                            const char *compiler, const char *our_folder) {
  if (jobs->kind == COMPILER_CLANG && !jobs->assembles && !jobs->compiled_assembly.count)
    return NULL; /* It makes bitcode, and the link decides. */
  if (command_find(launchers, REMOTE_LAUNCHERS))
    return "a remote compiler";
  if (insists_on_assembler(jobs, compiler, our_folder))
    return formatted("a compiler that insists on %s", jobs->assembler.words[0]);
  /* Freestanding code may have no red zone, and is often linked by other means. */
  const char *hosting = command_find(&jobs->compiler, "-ffreestanding -fhosted");
  if (hosting && strcmp(hosting, "-ffreestanding") == 0)
    return hosting;
  return machine_obstacle(&jobs->compiler);
}

static bool is_standard_output(const char *path) {
  return is_one_of(path, "- /dev/stdout");
}

/* Under -S no assembler runs, so the gates are added once the compiler is done. */
static _Noreturn void compile_to_assembly(const struct command *command, const struct jobs *jobs) {
  const struct command *paths = &jobs->compiled_assembly;
  FILE *output = is_standard_output(paths->words[0]) ? files_nameless() : NULL;
  int status = command_run(command, output, NULL);
  if (output)
    assemblers_add_gates(files_take_back(output), "-");
  ARRAY_FOR_EACH (path, paths->words, status == 0 && !output ? paths->count : 0) {
    struct stat file;
    if (stat(*path, &file) == 0 && S_ISREG(file.st_mode))
      assemblers_add_gates(files_read(*path), *path);
  }
  exit(status);
}

/* After `--`, Clang would take our flags for files. */
static void add_own_arguments(struct command *command, char *const *arguments) {
  bool are_files = false;
  for (; *arguments; arguments++) {
    if (!are_files && strcmp(*arguments, "--") == 0 && !starts_with(arguments[-1], "-X"))
      are_files = true;
    else if (are_files && **arguments == '-' && (*arguments)[1])
      command_add(command, formatted("./%s", *arguments));
    else
      command_add(command, *arguments);
  }
}

void launch(char **words, char **compiler, const struct jobs *jobs) {
  struct installation installation = installation_find();
  struct command command = {0};
  for (char **word = words; word <= compiler; word++)
    if (strcmp(basename(*word), "shstk-cc") != 0)
      command_add(&command, *word);

  size_t at_compiler = command.count - 1;
  const char *our_folder = formatted("%s/", installation.tools);
  const char *reason = obstacle(jobs, &command, *compiler, our_folder);
  if (reason && jobs->compile_count)
    complain("this code gets no shadow stack, for it is built with %s", reason);
  /* GCC may compile as it links. */
  bool links_by_gcc = jobs->kind == COMPILER_GCC && jobs->linker.count;
  bool adds_gates = !reason && (jobs->compile_count || links_by_gcc);
  bool assembles = adds_gates && (jobs->assembles || links_by_gcc);
  if (assembles)
    command_add(&command, formatted("-B%s", our_folder)); /* the first such folder counts */
  if (assembles || linkers_may_optimize(jobs))
    assemblers_announce(jobs, *compiler);

  add_own_arguments(&command, compiler + 1);
  if (jobs->preprocesses)
    flags_add_headers(&command, &installation);
  /* GCC takes some options from a precompiled header. */
  if (adds_gates || command_find(&jobs->compiler, "--output-pch*"))
    flags_add_for_pass(&command, jobs);
  struct command own = {0};
  command_extend(&own, &(struct command){command.words + at_compiler, command.count - at_compiler});
  if (assembles && jobs->kind == COMPILER_CLANG) {
    recompile_announce(&own);
    flags_add_separate_assembler(&command, jobs);
  }
  if (jobs->links)
    flags_add_libraries(&command, &installation, jobs);
  linkers_interpose(&command, &installation, jobs, &own);
  /* Clang warns of arguments that no job uses. If the user's are all used, such a warning could
   * only be about ours. */
  if (jobs->kind == COMPILER_CLANG && jobs->compiler.count && !jobs->has_unused_arguments)
    command_add(&command, "-Qunused-arguments");

  if (adds_gates && !assembles && jobs->compiled_assembly.count)
    compile_to_assembly(&command, jobs);
  command_become(&command);
}

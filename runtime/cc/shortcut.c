#include "runtime/cc/shortcut.h"

#include <elf.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/program.h"
#include "runtime/cc/assemblers.h"
#include "runtime/cc/flags.h"
#include "runtime/cc/machine.h"
#include "runtime/cc/recompile.h"

#define ENV_LOG "CC_PRINT_OPTIONS"
#define ENV_LOG_FILE "CC_PRINT_OPTIONS_FILE"

#define SOURCE_EXTENSIONS ".c .cc .cpp .cxx .c++ .C"
#define USUAL_WITH_VALUE "-D -U -I -isystem -iquote -idirafter -include -MF -MT -MQ -o"
#define USUAL_ALONE                                                                                \
  "-c -D* -U* -I* -O* -W* -f* -g* -m* -w -std=* -stdlib=* -ansi -pedantic* -pipe -pthread -MD "    \
  "-MMD -MP -isystem* -iquote* -nostdinc* --sysroot=* --target=* -Qunused-arguments"
/* These options are spelled alike for the driver and in its job, and rule the shortcut out. */
#define UNFIT                                                                                      \
  "-flto* -ffreestanding -fsplit-stack -ftime-trace* -fsyntax-only -fembed-bitcode* -emit-llvm* "  \
  "-ast-*"
/* These look like usual options, but the job would be turned down or is not known to be right. */
#define UNUSUAL                                                                                    \
  "-Wa,* -Wp,-M* -fno-integrated-as -fdriver-only -fproc-stat-report* -fprofile-arcs "             \
  "-ftest-coverage -fstack-usage -fsave-optimization-record* -foptimization-record* -frecord-* "   \
  "-fmodule* -fopenmp-targets=* -gsplit-dwarf* -grecord-* -gcodeview* -gen-* -m16 -m32 -mx32 "     \
  "-masm=* -mcpu=help -mtune=help -mllvm -moutline " SPLIT_FUNCTIONS

/* Whether the command runs Clang itself. A script or a cache would expect to see an object. */
static bool is_clang_itself(const char *program) {
  char *path = command_locate(program), magic[SELFMAG] = "";
  if (!path || !is_one_of(basename(path), "clang clang-1* clang-2* clang-3*"))
    return false;
  FILE *file = fopen(path, "re");
  bool is_elf = file && fread(magic, SELFMAG, 1, file) && memcmp(magic, ELFMAG, SELFMAG) == 0;
  if (file)
    fclose(file);
  return is_elf;
}

static const char *extension(const char *path) {
  return strrchr(basename(path), '.') ?: strchr(path, '\0');
}

static const char *with_extension(const char *path, const char *other) {
  return formatted("%.*s%s", (int)(extension(path) - path), path, other);
}

static bool is_usual_option(const char *word) {
  if (starts_with(word, "--target="))
    return machine_is_target(&(struct jobs){.target = strchr(word, '=') + 1});
  return is_one_of(word, USUAL_ALONE) && !is_one_of(word, UNFIT " " UNUSUAL);
}

/* Returns the object's path if the command plainly compiles one source to one object, or null. */
static const char *sole_object(const struct command *command) {
  const char *source = NULL, *object = NULL;
  for (size_t i = 1; i < command->count; i++) {
    const char *word = command->words[i];
    if (is_one_of(word, USUAL_WITH_VALUE)) {
      if (++i == command->count || *command->words[i] == '-')
        return NULL;
      object = strcmp(word, "-o") == 0 ? command->words[i] : object;
    } else if (!source && !strchr("-@", *word) && is_one_of(extension(word), SOURCE_EXTENSIONS)) {
      source = word;
    } else if (!is_usual_option(word)) {
      return NULL;
    }
  }
  if (!source || !command_find(command, "-c"))
    return NULL;
  return object ?: with_extension(basename(source), ".o");
}

/* By default Clang names the dependency file and its target after the output, which we change. */
static void name_dependencies(struct command *command, const char *object) {
  if (!command_find(command, "-MD -MMD"))
    return;
  if (!command_find(command, "-MF"))
    command_add_all(command, (char *[]){"-MF", (char *)with_extension(object, ".d"), NULL});
  if (!command_find(command, "-MT -MQ"))
    command_add_all(command, (char *[]){"-MQ", (char *)object, NULL});
}

/* Whether the driver ran just the job of a plain compilation that can have gates. Any second
 * mention of our folder is a name that Clang has derived from the output's, and so has got wrong.
 */
static bool is_as_expected(const struct jobs *jobs) {
  const struct command *job = &jobs->compiler;
  const char *folder = files_temporary("");
  size_t mentions = 0;
  ARRAY_FOR_EACH (word, job->words, job->count) {
    mentions += strstr(*word, folder) != NULL;
  }
  return jobs->count == 1 && jobs->compile_count == 1 && mentions == 1 &&
         command_find(job, "-emit-obj") && !command_find(job, UNFIT) && machine_is_target(jobs) &&
         !machine_obstacle(job);
}

/* Runs the driver, and returns its status and the jobs that it ran. */
static int run_logged(const struct command *command, FILE *errors, struct jobs *jobs) {
  const char *log = files_temporary_copy("jobs", "", 0);
  setenv(ENV_LOG, "1", 1);
  setenv(ENV_LOG_FILE, log, 1);
  int status = command_run(command, NULL, errors);
  unsetenv(ENV_LOG);
  unsetenv(ENV_LOG_FILE);
  *jobs = jobs_read(files_read(log).bytes);
  jobs->target = command_value(&jobs->compiler, "-triple");
  return status;
}

/* An asm statement may include files from the -I folders. */
static int assemble(const struct command *job, const char *assembly, const char *object) {
  struct command arguments = {0};
  command_add_all(&arguments, (char *[]){"-o", (char *)object, NULL});
  for (size_t i = 0; i + 1 < job->count; i++)
    if (strcmp(job->words[i], "-I") == 0)
      command_extend(&arguments, &(struct command){job->words + i, 2});
  return assemblers_run_or_recompile(files_read(assembly), &arguments);
}

void shortcut_try(char *const *words) {
  struct command command = {0};
  command_add_all(&command, words);
  const char *object = sole_object(&command);
  if (!object || getenv(ENV_LOG) || !is_clang_itself(*words))
    return;
  struct installation installation = installation_find();
  struct jobs jobs = {.kind = COMPILER_CLANG};
  flags_add_headers(&command, &installation);
  flags_add_for_pass(&command, &jobs);
  recompile_announce(&command);

  const char *assembly = files_temporary("compiled.s");
  name_dependencies(&command, object);
  command_add_split(&command, "-Xclang -S -Xclang -no-integrated-as -fbinutils-version=none -o");
  command_add(&command, assembly);
  /* Diagnostics are held back, since the general way would repeat them. A terminal gets them at
   * once, because Clang colours them only there. */
  FILE *errors = isatty(STDERR_FILENO) ? NULL : files_nameless();
  int status = run_logged(&command, errors, &jobs);
  if (!is_as_expected(&jobs))
    return files_remove_temporaries();
  if (errors) {
    struct content messages = files_take_back(errors);
    fwrite(messages.bytes, 1, messages.size, stderr);
  }
  assemblers_announce(&jobs, *words);
  status = status ?: assemble(&jobs.compiler, assembly, object);
  /* Clang leaves no stale object behind a failure. */
  struct stat file;
  if (status != 0 && stat(object, &file) == 0 && S_ISREG(file.st_mode))
    unlink(object);
  exit(status);
}

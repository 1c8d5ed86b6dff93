#include "runtime/cc/assemblers.h"

#include <limits.h>
#include <stdlib.h>

#include "common/complain.h"
#include "common/program.h"
#include "runtime/abi/settings.h"
#include "runtime/cc/as/pass.h"
#include "runtime/cc/machine.h"
#include "runtime/cc/recompile.h"

#define ENV_FOR_COMPILED "SHSTK_CC_AS"
#define ENV_FOR_GIVEN "SHSTK_CC_GIVEN_AS"
#define ENV_GIVEN_FILES "SHSTK_CC_GIVEN"

/* The options of GNU as that take the next argument. */
#define TAKE_ARGUMENT "-o -I --defsym --MD -MD --debug-prefix-map"
/* With these options, GNU as reads no input. */
#define ONLY_ASK "--version --help --target-help --dump-config"

/* The options of `clang -cc1` that bear on assembling, and that `clang -cc1as` takes too. */
#define SHARED_WITH_VALUE "-triple -target-cpu -target-feature -mrelocation-model"
#define SHARED_ALONE                                                                               \
  "--compress-debug-sections* -mrelax-all --mrelax-relocations -mrelax-relocations=no "            \
  "-mnoexecstack -massembler-fatal-warnings -massembler-no-warn -dwarf-version=* -gdwarf64 "       \
  "-fdebug-prefix-map=* -fdebug-compilation-dir=* --crel -msse2avx"
#define SHARED_FOR_LLVM "-x86-align-branch* -x86-branches-within-* -x86-pad-*"

static long clang_version(const struct command *job) {
  return strtol(basename(command_value(job, "-resource-dir") ?: ""), NULL, 10);
}

static struct command assembler_like(const struct command *job) {
  struct command assembler = {0};
  command_add(&assembler, job->words[0]);
  command_add_split(&assembler, "-cc1as -filetype obj -dwarf-version=4");
  for (const char **word = job->words, **end = word + job->count; word < end; word++) {
    bool has_value =
        word + 1 < end && (is_one_of(*word, SHARED_WITH_VALUE) ||
                           (is_one_of(*word, "-mllvm") && is_one_of(word[1], SHARED_FOR_LLVM)));
    if (has_value)
      command_add(&assembler, *word++);
    if (has_value || is_one_of(*word, SHARED_ALONE))
      command_add(&assembler, *word);
  }
  if (command_find(job, "-w -Wno-inline-asm"))
    command_add(&assembler, "-massembler-no-warn");
  machine_add_all_features(&assembler, clang_version(job));
  return assembler;
}

/* Returns the job without its input, which is its last word, and the options that name files. */
static struct command without_files(const struct command *job) {
  struct command rest = {0};
  for (size_t i = 0; i + 1 < job->count; i++) {
    if (is_one_of(job->words[i], "-o -main-file-name -split-dwarf-output"))
      i++;
    else
      command_add(&rest, job->words[i]);
  }
  return rest;
}

static bool is_clangs_own(const struct command *assembler) {
  return command_find(assembler, "-cc1as");
}

/* Returns the assembler that a plain build would use for compiled code. Link-time optimization may
 * need one although no job shows it, and then the compiler is asked. */
static struct command assembler_for_compiled(const struct jobs *jobs, const char *compiler) {
  struct command assembler = {0};
  if (jobs->assembler.count && !is_clangs_own(&jobs->assembler)) {
    command_add(&assembler, jobs->assembler.words[0]);
  } else if (jobs->kind == COMPILER_GCC) {
    char *answer =
        command_output(&(struct command){(const char *[]){compiler, "-print-prog-name=as"}, 2});
    command_add(&assembler, strsep(&answer, "\n"));
  } else if (jobs->compiler.count) {
    assembler = assembler_like(&jobs->compiler);
  } else {
    char *target = formatted("--target=%s", jobs->target);
    struct jobs sample = jobs_ask((char *[]){(char *)compiler, target, "-c", "-xc", "-", NULL});
    if (sample.compiler.count)
      assembler = assembler_like(&sample.compiler);
  }
  return assembler;
}

void assemblers_announce(const struct jobs *jobs, const char *compiler) {
  struct command for_compiled = assembler_for_compiled(jobs, compiler);
  struct command for_given =
      is_clangs_own(&jobs->assembler) ? without_files(&jobs->assembler) : for_compiled;
  command_export(&for_compiled, ENV_FOR_COMPILED);
  command_export(&for_given, ENV_FOR_GIVEN);
  command_export(&jobs->given_assembly, ENV_GIVEN_FILES);
}

/* Returns the command of the real assembler. `arguments` are meant for GNU as. Clang's assembler
 * takes only the paths from them, since `variable` holds its other options already. */
static struct command real_command(const char *variable, const struct command *arguments) {
  struct command command = command_import(variable);
  if (!command.count) {
    complain("%s is not set; this assembler is for shstk-cc alone", variable);
    exit(EXIT_LAUNCHER_FAILED);
  }
  bool takes_all = !is_clangs_own(&command);
  for (size_t i = 0; i < arguments->count; i++) {
    const char *word = arguments->words[i];
    if (is_one_of(word, "-o -I -split-dwarf-output") && i + 1 < arguments->count) {
      command_add(&command, word);
      command_add(&command, arguments->words[++i]);
    } else if (takes_all || starts_with(word, "-I")) {
      command_add(&command, word);
    }
  }
  return command;
}

static void add_gates(struct content assembly, const char *output, bool for_clang) {
  struct pass_options options = {for_clang, is_one_of(getenv(SHSTK_ENV_CC_TRASH) ?: "0", "1")};
  FILE *out = files_create(output);
  pass_run(assembly.bytes, assembly.size, options, out);
  files_finish(out, output);
}

void assemblers_add_gates(struct content assembly, const char *output) {
  add_gates(assembly, output, false);
}

int assemblers_run(struct content assembly, const struct command *arguments, FILE *errors) {
  const char *path = files_temporary("gates.s");
  struct command command = real_command(ENV_FOR_COMPILED, arguments);
  add_gates(assembly, path, is_clangs_own(&command));
  command_add(&command, path);
  return command_run(&command, NULL, errors);
}

int assemblers_run_or_recompile(struct content assembly, const struct command *arguments) {
  struct command assembler = command_import(ENV_FOR_COMPILED);
  const char *output = command_value(arguments, "-o");
  if (!is_clangs_own(&assembler) || !output)
    return assemblers_run(assembly, arguments, NULL);

  FILE *errors = files_nameless();
  struct command job = {0};
  int status = EXIT_SUCCESS;
  if (recompile_is_needed(&assembly) && (job = recompile_find_job(&assembly)).count) {
    const char *parsed = files_temporary("parsed.s");
    if ((status = recompile_to_assembly(&job, parsed, errors)) == 0)
      assembly = files_read(parsed);
  }
  /* The pass cuts the text into lines, so the start, which names the source, is copied first. */
  struct content start = {formatted("%.*s", PATH_MAX, assembly.bytes), 0};
  status = status ?: assemblers_run(assembly, arguments, errors);
  char *messages = files_take_back(errors).bytes;
  if (status == 0 || !(job.count || (job = recompile_find_job(&start)).count)) {
    fputs(messages, stderr);
    return status;
  }
  const char *error = strstr(messages, "error: ") ?: messages;
  if ((status = recompile_to_object(&job, output)) == 0)
    complain("%s gets no shadow stack, for Clang cannot assemble it from text: %.*s",
             command_value(&job, "-main-file-name"), (int)strcspn(error, "\n"), error);
  return status;
}

static bool is_given(const char *input) {
  struct command given = command_import(ENV_GIVEN_FILES);
  ARRAY_FOR_EACH (path, given.words, given.count) {
    if (strcmp(*path, input) == 0)
      return true;
  }
  return false;
}

/* What the preprocessor makes of a .S file opens with a line marker. */
static bool is_preprocessed(const struct content *assembly) {
  return starts_with(assembly->bytes, "# 0 \"") || starts_with(assembly->bytes, "# 1 \"");
}

/* Removes the input file from the arguments and returns it. Null means standard input. */
static const char *take_input(struct command *arguments) {
  for (size_t i = arguments->count; i--;) {
    const char **word = &arguments->words[i], *input = *word;
    if ((*input == '-' && input[1]) || *input == '@' || (i && is_one_of(word[-1], TAKE_ARGUMENT)))
      continue;
    memmove(word, word + 1, (--arguments->count - i) * sizeof *word);
    return input;
  }
  return NULL;
}

/* Assembly that the user supplies gets no gates. Even if a compiler once wrote it, it may lack the
 * flags that the pass relies on. */
int assemblers_stand_in(char **words) {
  struct command arguments = {0};
  command_add_all(&arguments, words + 1);
  const char *input = take_input(&arguments);
  if (!command_find(&arguments, ONLY_ASK) && !(input && is_given(input))) {
    struct content assembly = files_read(input ?: "-");
    if (!is_preprocessed(&assembly))
      return assemblers_run_or_recompile(assembly, &arguments);
    input = files_temporary_copy("given.s", assembly.bytes, assembly.size);
  }
  struct command command = real_command(ENV_FOR_GIVEN, &arguments);
  if (input)
    command_add(&command, input);
  return command_run(&command, NULL, NULL);
}

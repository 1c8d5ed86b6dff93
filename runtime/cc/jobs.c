#include "runtime/cc/jobs.h"

#include <stdlib.h>

#include "common/program.h"

/* With one of these options, a job of cc1 makes no code. */
#define MAKE_NO_CODE                                                                               \
  "-E -Eonly -fsyntax-only -emit-pch --output-pch* -analyze -emit-module-interface "               \
  "-emit-header-unit"

/* What a job of Clang's makes. The last of these counts, since -Xclang can add another. */
#define CLANGS_ACTIONS "-emit-obj -S -emit-llvm -emit-llvm-bc -emit-llvm-only -ast-dump* -ast-print"

/* Words are bare, or in double quotes with backslashes. This takes them apart in place. */
static struct command split_job(char *line) {
  struct command job = {0};
  for (char *from = line; *(from += strspn(from, " "));) {
    char *to = from;
    int end = *from == '"' ? *from++ : ' ';
    command_add(&job, to);
    for (; *from && *from != end; from++) {
      from += *from == '\\' && from[1];
      *to++ = *from;
    }
    from += *from != '\0';
    *to = '\0';
  }
  return job;
}

static bool is_assembler(const char *name) {
  const char *dash = strrchr(name, '-');
  return is_one_of(dash ? dash + 1 : name, "as gas");
}

/* A linker's job is known by its -m EMULATION, which GCC for AArch64 writes as one word.
 * musl-gcc names none, but always names a loader. */
static bool is_link(const struct command *job) {
  return (command_find(job, "-m") && command_find(job, "elf* aarch64*")) ||
         command_find(job, "-maarch64* -dynamic-linker");
}

/* GCC for AArch64 passes -Bstatic for a static program. A user may pass it too, for a few libraries
 * of a dynamic program, but that link names a dynamic linker. */
static bool links_statically(const struct command *job) {
  return !command_find(job, "-shared") &&
         (command_find(job, "-static") ||
          (command_find(job, "-Bstatic") && !command_find(job, "-dynamic-linker")));
}

static void note_compiler(struct jobs *jobs, const struct command *job, bool by_clang) {
  const char *output = command_value(job, "-o");
  bool compiles = !command_find(job, MAKE_NO_CODE);
  if (compiles || !jobs->compile_count)
    jobs->compiler = *job;
  jobs->preprocesses = true;
  jobs->compile_count += compiles;
  const char *action = by_clang ? command_find(job, CLANGS_ACTIONS) ?: "" : "-S";
  if (compiles && strcmp(action, "-emit-obj") == 0) {
    jobs->assembles = true;
    *MUST_APPEND(jobs->making_objects, jobs->making_objects_count) = *job;
  }
  if (compiles && output && strcmp(action, "-S") == 0)
    command_add(&jobs->compiled_assembly, output);
}

static void note_assembler(struct jobs *jobs, const struct command *job) {
  const struct command *compiled = &jobs->compiled_assembly;
  const char *input = job->words[job->count - 1];
  jobs->assembler = *job;
  jobs->assembles = true;
  if (!compiled->count || strcmp(compiled->words[compiled->count - 1], input) != 0)
    command_add(&jobs->given_assembly, input);
}

static void note_job(struct jobs *jobs, const struct command *job) {
  const char *name = basename(job->words[0]);
  bool by_clang = command_find(job, "-cc1");
  jobs->count++;
  if (by_clang)
    jobs->kind = COMPILER_CLANG;
  if (by_clang || is_one_of(name, "cc1* f951 d21 gnat1 go1")) {
    note_compiler(jobs, job, by_clang);
  } else if (is_assembler(name) || command_find(job, "-cc1as")) {
    note_assembler(jobs, job);
  } else if (is_link(job)) {
    /* What a partial link makes will be linked again. */
    jobs->links = !command_find(job, "-r -i -Ur --relocatable");
    jobs->is_static = links_statically(job);
    jobs->linker = *job;
  }
}

static enum compiler_kind kind_by_banner(const char *banner) {
  if (strstr(banner, "COLLECT_GCC="))
    return COMPILER_GCC;
  return strstr(banner, "clang version") ? COMPILER_CLANG : COMPILER_UNKNOWN;
}

static char *ask(const char *program, const char *question, char *const *arguments) {
  struct command command = {0};
  command_add(&command, program);
  command_add(&command, question);
  command_add_all(&command, arguments);
  return command_output(&command);
}

struct jobs jobs_read(char *text) {
  struct jobs jobs = {.kind = kind_by_banner(text)};
  for (char *line; (line = strsep(&text, "\n"));) {
    if (starts_with(line, "Target: "))
      jobs.target = line + strlen("Target: ");
    jobs.has_unused_arguments |= *line != ' ' && strstr(line, "unused");
    struct command job = *line == ' ' ? split_job(line) : (struct command){0};
    if (job.count && strcmp(job.words[0], "(in-process)") != 0)
      note_job(&jobs, &job);
  }
  return jobs;
}

struct jobs jobs_ask(char *const *compiler) {
  struct jobs jobs = jobs_read(ask(compiler[0], "-###", compiler + 1));
  /* A query, or a mistake in the arguments, may have kept the compiler from naming itself. */
  if (jobs.kind == COMPILER_UNKNOWN)
    jobs.kind = kind_by_banner(ask(compiler[0], "-###", (char *[]){NULL}));
  return jobs;
}

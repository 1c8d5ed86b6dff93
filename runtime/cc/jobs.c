#include "runtime/cc/jobs.h"

#include <stdlib.h>

#include "symbolize/base/program.h"

/* With one of these a compiler proper makes no code. */
#define MAKE_NO_CODE                                                                               \
  "-E -Eonly -fsyntax-only -emit-pch --output-pch* -analyze -emit-module-interface "               \
  "-emit-header-unit"

const char *jobs_find(const struct command *job, const char *wanted) {
  for (size_t i = job->count; i--;)
    if (is_one_of(job->words[i], wanted))
      return job->words[i];
  return NULL;
}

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

/* Only a linker is told one. GCC for AArch64 gives it in one word. */
static bool names_emulation(const struct command *job) {
  return (jobs_find(job, "-m") && jobs_find(job, "elf* aarch64*")) || jobs_find(job, "-maarch64*");
}

static void add_words(struct command *to, const struct command *job) {
  ARRAY_FOR_EACH (word, job->words, job->count) {
    command_add(to, *word);
  }
}

static void note_job(struct jobs *jobs, const struct command *job) {
  const char *name = basename(job->words[0]);
  bool by_clang = jobs_find(job, "-cc1");
  if (by_clang)
    jobs->family = FAMILY_CLANG;
  if (by_clang || is_one_of(name, "cc1* f951 d21 gnat1 go1")) {
    jobs->preprocesses = true;
    jobs->compiles |= !jobs_find(job, MAKE_NO_CODE);
    add_words(&jobs->compiler_words, job);
  } else if (is_assembler(name)) {
    jobs->assembler = job->words[0];
  } else if (names_emulation(job)) {
    /* What a partial link makes will be linked again. */
    jobs->links = !jobs_find(job, "-r -i -Ur --relocatable");
    add_words(&jobs->linker_words, job);
  }
}

static enum family family_by_banner(const char *banner) {
  if (strstr(banner, "COLLECT_GCC="))
    return FAMILY_GCC;
  return strstr(banner, "clang version") ? FAMILY_CLANG : FAMILY_UNKNOWN;
}

static char *ask(const char *program, const char *question, char *const *arguments) {
  struct command command = {0};
  command_add(&command, program);
  command_add(&command, question);
  command_add_all(&command, arguments);
  return command_output(&command);
}

struct jobs jobs_ask(char *const *compiler) {
  char *answer = ask(compiler[0], "-###", compiler + 1);
  struct jobs jobs = {.banner = formatted("%s", answer), .family = family_by_banner(answer)};
  for (char *line; (line = strsep(&answer, "\n"));) {
    if (starts_with(line, "Target: "))
      jobs.target = line + strlen("Target: ");
    struct command job = *line == ' ' ? split_job(line) : (struct command){0};
    if (job.count)
      note_job(&jobs, &job);
  }
  /* A query, or a mistake in the arguments, may have kept it from naming itself. */
  if (jobs.family == FAMILY_UNKNOWN)
    jobs.family = family_by_banner(ask(compiler[0], "-###", (char *[]){NULL}));
  return jobs;
}

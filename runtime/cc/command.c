#include "runtime/cc/command.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbolize/base/complain.h"
#include "symbolize/base/program.h"

enum {
  EXIT_CANNOT_RUN = 126,
  EXIT_NOT_FOUND = 127
};

void command_add(struct command *command, const char *word) {
  *MUST_APPEND(command->words, command->count) = word;
}

void command_add_all(struct command *command, char *const *words) {
  while (*words)
    command_add(command, *words++);
}

void command_add_split(struct command *command, const char *words) {
  char *rest = formatted("%s", words);
  for (char *word; (word = strsep(&rest, " "));)
    if (*word)
      command_add(command, word);
}

static _Noreturn void cannot_run(const char *program, int error) {
  complain("cannot run %s: %s", program, strerror(error));
  exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static char **environment_for_questions(void) {
  struct command variables = {0};
  command_add(&variables, "LC_ALL=C");
  command_add(&variables, "CCACHE_DISABLE=1"); /* it may be standing in for the compiler */
  for (char **variable = environ; *variable; variable++)
    if (!starts_with(*variable, "LC_ALL=") && !starts_with(*variable, "CCACHE_DISABLE="))
      command_add(&variables, *variable);
  command_add(&variables, NULL);
  return (char **)variables.words;
}

char *command_output(const struct command *command) {
  struct command copy = {0};
  ARRAY_FOR_EACH (word, command->words, command->count) {
    command_add(&copy, *word);
  }
  command_add(&copy, NULL);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    cannot_run(copy.words[0], errno);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child;
  int error = posix_spawnp(&child, copy.words[0], &actions, NULL, (char **)copy.words,
                           environment_for_questions());
  if (error)
    cannot_run(copy.words[0], error);
  close(ends[1]);

  FILE *in = must_have(fdopen(ends[0], "r"));
  char *text = NULL;
  size_t room = 0;
  bool printed = getdelim(&text, &room, '\0', in) > 0;
  fclose(in);
  waitpid(child, NULL, 0);
  return printed ? text : formatted("%s", "");
}

void command_become(struct command *command) {
  command_add(command, NULL);
  execvp(command->words[0], (char **)command->words);
  cannot_run(command->words[0], errno);
}

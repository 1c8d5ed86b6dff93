#include "runtime/cc/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/complain.h"
#include "common/program.h"
#include "runtime/cc/files.h"

enum {
  EXIT_CANNOT_RUN = 126,
  EXIT_NOT_FOUND = 127,
  EXIT_BY_SIGNAL = 128,
};

void command_add(struct command *command, const char *word) {
  *MUST_APPEND(command->words, command->count) = word;
}

void command_add_all(struct command *command, char *const *words) {
  while (*words)
    command_add(command, *words++);
}

void command_extend(struct command *command, const struct command *more) {
  ARRAY_FOR_EACH (word, more->words, more->count) {
    command_add(command, *word);
  }
}

static void add_separated(struct command *command, const char *words, const char *separator) {
  char *rest = formatted("%s", words);
  for (char *word; (word = strsep(&rest, separator));)
    if (*word)
      command_add(command, word);
}

void command_add_split(struct command *command, const char *words) {
  add_separated(command, words, " ");
}

const char *command_find(const struct command *command, const char *wanted) {
  for (size_t i = command->count; i--;)
    if (is_one_of(command->words[i], wanted))
      return command->words[i];
  return NULL;
}

const char *command_value(const struct command *command, const char *option) {
  for (size_t i = command->count; i-- > 1;)
    if (strcmp(command->words[i - 1], option) == 0)
      return command->words[i];
  return NULL;
}

void command_export(const struct command *command, const char *variable) {
  AUTO_FREE char *text = NULL;
  size_t size;
  FILE *out = must_have(open_memstream(&text, &size));
  ARRAY_FOR_EACH (word, command->words, command->count) {
    fprintf(out, "%s\n", *word);
  }
  must_have(fclose(out) == 0 && setenv(variable, text, 1) == 0 ? text : NULL);
}

struct command command_import(const char *variable) {
  struct command command = {0};
  add_separated(&command, getenv(variable) ?: "", "\n");
  return command;
}

char *command_locate(const char *program) {
  if (strchr(program, '/'))
    return realpath(program, NULL);
  char *folders = formatted("%s", getenv("PATH") ?: "");
  for (char *folder; (folder = strsep(&folders, ":"));) {
    AUTO_FREE char *path = formatted("%s/%s", *folder ? folder : ".", program);
    if (access(path, X_OK) == 0)
      return realpath(path, NULL);
  }
  return NULL;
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

static volatile sig_atomic_t awaited_child, stop_signal;

static void forward_signal(int number) {
  stop_signal = number;
  kill(awaited_child, number);
}

/* A signal that stops the build ends the child first, and then this program, which removes its
 * temporary files in between. */
static bool wait_for(pid_t child, int *status) {
  static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
  struct sigaction before[ARRAY_LENGTH(signals)];
  awaited_child = child;
  for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
    if (sigaction(signals[i], NULL, &before[i]) == 0 && before[i].sa_handler != SIG_IGN)
      signal(signals[i], forward_signal);
  bool has_ended = waitpid(child, status, 0) == child;
  for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
    sigaction(signals[i], &before[i], NULL);
  if (stop_signal) {
    files_remove_temporaries();
    raise(stop_signal);
  }
  return has_ended;
}

/* A question to the compiler runs in the C locale, and has no input. */
static int run(const struct command *command, FILE *output, FILE *errors, bool is_question) {
  struct command copy = {0};
  command_extend(&copy, command);
  command_add(&copy, NULL);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (output)
    posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO);
  if (errors)
    posix_spawn_file_actions_adddup2(&actions, fileno(errors), STDERR_FILENO);
  if (is_question)
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  char **environment = is_question ? environment_for_questions() : environ;
  pid_t child;
  int status;
  int error = posix_spawnp(&child, copy.words[0], &actions, NULL, (char **)copy.words, environment);
  if (error || !wait_for(child, &status))
    cannot_run(copy.words[0], error ?: errno);
  posix_spawn_file_actions_destroy(&actions);
  free(copy.words);
  return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BY_SIGNAL + WTERMSIG(status);
}

int command_run(const struct command *command, FILE *output, FILE *errors) {
  return run(command, output, errors, false);
}

char *command_output(const struct command *command) {
  FILE *output = files_nameless();
  run(command, output, output, true);
  return files_take_back(output).bytes;
}

void command_become(struct command *command) {
  command_add(command, NULL);
  execvp(command->words[0], (char **)command->words);
  cannot_run(command->words[0], errno);
}

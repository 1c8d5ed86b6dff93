/* A command line under construction, and running it. */
#ifndef RUNTIME_CC_COMMAND_H
#define RUNTIME_CC_COMMAND_H

#include <stddef.h>
#include <stdio.h>

struct command {
  const char **words;
  size_t count;
};

void command_add(struct command *command, const char *word);

/* `words` ends with a null pointer. */
void command_add_all(struct command *command, char *const *words);

void command_extend(struct command *command, const struct command *more);

/* Adds each of the words that spaces separate. */
void command_add_split(struct command *command, const char *words);

/* The last word that is among `wanted`, as is_one_of takes them, or null. */
const char *command_find(const struct command *command, const char *wanted);

/* The word after the last one that is `option`, or null. */
const char *command_value(const struct command *command, const char *option);

/* Hands words to a child, through an environment variable. */
void command_export(const struct command *command, const char *variable);
struct command command_import(const char *variable);

/* The real path of the program that a shell would run under this name, or null. */
char *command_locate(const char *program);

/* These exit as a shell would if the command cannot be run. */

/* Waits for the command, and returns its status as a shell gives it. It writes to these files, or
 * to our own where they are null. */
int command_run(const struct command *command, FILE *output, FILE *errors);

/* Runs the command in the C locale, with no input. Returns its output and its errors together. */
char *command_output(const struct command *command);

_Noreturn void command_become(struct command *command);

#endif

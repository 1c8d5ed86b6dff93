/* A command line under construction, and what a command prints. */
#ifndef SHSTK_CC_COMMAND_H
#define SHSTK_CC_COMMAND_H

#include <stddef.h>

struct command {
  const char **words;
  size_t count;
};

void command_add(struct command *command, const char *word);

/* `words` ends with a null pointer. */
void command_add_all(struct command *command, char *const *words);

/* Adds each of the words that spaces separate. */
void command_add_split(struct command *command, const char *words);

/* Runs the command in the C locale, with no input. Returns its output and its errors together, or
 * exits as command_become does. */
char *command_output(const struct command *command);

/* If the command cannot be run, this says so and exits as a shell would. */
_Noreturn void command_become(struct command *command);

#endif

#include "coredump/target/command.h"

#include <stdio.h>

void command_discard_if_overwritten(const struct modules *modules) {
  struct target *target = modules->target;
  const struct module *executable = modules_executable(modules);
  if (target->command[0] && target_arguments_are_overwritten(target))
    snprintf(target->command, sizeof target->command, "%s", executable ? executable->path : "");
}

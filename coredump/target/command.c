#include "coredump/target/command.h"

#include <stdio.h>
#include <string.h>

// The kernel puts the name of the platform beneath the arguments, and no program changes that, not
// even one that sets its own title. An overflow has to pass through it.
static bool is_overwritten(struct target *target) {
  char platform[WORD_BYTES];
  return target->landmarks.platform &&
         target_read(target, target->landmarks.platform, platform, sizeof platform) &&
         strncmp(platform, target->arch->name, sizeof platform) != 0;
}

void command_discard_if_overwritten(const struct modules *modules) {
  struct target *target = modules->target;
  const struct module *executable = modules_executable(modules);
  if (target->command[0] && is_overwritten(target))
    snprintf(target->command, sizeof target->command, "%s", executable ? executable->path : "");
}

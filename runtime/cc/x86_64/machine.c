#include "runtime/cc/machine.h"

#include "common/program.h"

bool machine_is_target(const struct jobs *jobs) {
  const char *width = command_find(&jobs->compiler, "-m16 -m32 -mx32 -m64");
  return jobs->target && starts_with(jobs->target, "x86_64-") && strstr(jobs->target, "linux") &&
         !strstr(jobs->target, "x32") && (!width || strcmp(width, "-m64") == 0) &&
         !command_find(&jobs->linker, "elf_i386 elf32_x86_64");
}

const char *machine_obstacle(const struct command *job) {
  const char *syntax = command_find(job, "-masm=* -x86-asm-syntax=*");
  if (syntax && strstr(syntax, "=intel"))
    return "-masm=intel";
  /* With the first two the flags may pass through a call. */
  return command_find(job, "-enable-ipra -enable-machine-outliner " SPLIT_FUNCTIONS);
}

void machine_add_clang_flags(struct command *command, const struct jobs *jobs) {
  (void)command, (void)jobs;
}

/* It takes them all unasked. */
void machine_add_all_features(struct command *assembler, long clang_version) {
  (void)assembler, (void)clang_version;
}

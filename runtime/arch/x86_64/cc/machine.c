#include "runtime/cc/machine.h"

#include "symbolize/base/program.h"

bool machine_is_target(const struct jobs *jobs) {
  const char *width = jobs_find(&jobs->compiler_words, "-m16 -m32 -mx32 -m64");
  return jobs->target && starts_with(jobs->target, "x86_64-") && strstr(jobs->target, "linux") &&
         !strstr(jobs->target, "x32") && (!width || strcmp(width, "-m64") == 0) &&
         !jobs_find(&jobs->linker_words, "elf_i386 elf32_x86_64");
}

const char *machine_obstacle(const struct jobs *jobs) {
  const struct command *words = &jobs->compiler_words;
  const char *syntax = jobs_find(words, "-masm=* -x86-asm-syntax=*");
  if (syntax && strstr(syntax, "=intel"))
    return "-masm=intel";
  /* Calls to labels, jumps that cannot be told apart, and registers that the convention does not account for. */
  return jobs_find(words, "-mindirect-branch=thunk-inline -mfunction-return=thunk-inline "
                          "-mcmodel=large -ffixed-r* -fcall-saved-r* -fcall-used-r* -enable-ipra "
                          "-fbasic-block-sections=* -fsplit-machine-functions");
}

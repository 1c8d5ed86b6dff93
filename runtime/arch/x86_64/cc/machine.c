#include "runtime/cc/machine.h"

#include "symbolize/base/program.h"

const char machine_clang_inline_flags[] = "";

bool machine_is_target(const struct jobs *jobs) {
  const char *width = jobs_find(&jobs->compiler_words, "-m16 -m32 -mx32 -m64");
  return jobs->target && starts_with(jobs->target, "x86_64-") && strstr(jobs->target, "linux") &&
         !strstr(jobs->target, "x32") && (!width || strcmp(width, "-m64") == 0) &&
         !jobs_find(&jobs->linker_words, "elf_i386 elf32_x86_64");
}

static bool uses_intel_syntax(const struct jobs *jobs) {
  const char *syntax = jobs_find(&jobs->compiler_words, "-masm=* -x86-asm-syntax=*");
  return syntax && strstr(syntax, "=intel");
}

bool machine_hooks_need_mending(const struct jobs *jobs) {
  return jobs->family == FAMILY_GCC && uses_intel_syntax(jobs);
}

const char *machine_obstacle(const struct jobs *jobs) {
  if (uses_intel_syntax(jobs))
    return "-masm=intel";
  /* Calls to labels, and registers that the convention does not account for. */
  return jobs_find(&jobs->compiler_words,
                   "-mindirect-branch=thunk-inline -mfunction-return=thunk-inline "
                   "-ffixed-r* -fcall-saved-r* -fcall-used-r* -enable-ipra "
                   "-fbasic-block-sections=* -fsplit-machine-functions");
}

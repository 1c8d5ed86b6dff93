#include "runtime/cc/machine.h"

#include "symbolize/base/program.h"

/* Under -Oz, Clang would move prologues and epilogues out into functions of their own. */
const char machine_clang_inline_flags[] = "-mno-outline";

bool machine_is_target(const struct jobs *jobs) {
  const char *order = jobs_find(&jobs->compiler_words, "-mbig-endian -mlittle-endian");
  const char *abi = jobs_find(&jobs->compiler_words, "-mabi=*");
  return jobs->target && starts_with(jobs->target, "aarch64-") && strstr(jobs->target, "linux") &&
         !strstr(jobs->target, "ilp32") && (!order || strcmp(order, "-mlittle-endian") == 0) &&
         (!abi || strcmp(abi, "-mabi=lp64") == 0) &&
         !jobs_find(&jobs->linker_words,
                    "aarch64linuxb aarch64linux32* -maarch64linuxb -maarch64linux32*");
}

bool machine_hooks_need_mending(const struct jobs *jobs) {
  (void)jobs;
  return false;
}

const char *machine_obstacle(const struct jobs *jobs) {
  /* The gates take x16 and x17 to be free, and need each function's rules in one piece. */
  return jobs_find(&jobs->compiler_words,
                   "-ffixed-x16 -ffixed-x17 -fcall-saved-x16 -fcall-saved-x17 -enable-ipra "
                   "-fbasic-block-sections=* -fsplit-machine-functions");
}

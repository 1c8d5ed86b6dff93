#include "runtime/cc/machine.h"

#include "common/program.h"

#define FIRST_CLANG_WITH_ALL 15
#define FEATURES_OF_CLANG_14                                                                       \
  "+v9.3a +crypto +aes +sha2 +sha3 +sm4 +fullfp16 +fp16fml +dotprod +bf16 +i8mm +f32mm +f64mm "    \
  "+sve2 +sve2-aes +sve2-sha3 +sve2-sm4 +sve2-bitperm +mte +rand +ls64 +tme +spe"

bool machine_is_target(const struct jobs *jobs) {
  const char *order = command_find(&jobs->compiler, "-mbig-endian -mlittle-endian");
  const char *abi = command_find(&jobs->compiler, "-mabi=*");
  return jobs->target && starts_with(jobs->target, "aarch64-") && strstr(jobs->target, "linux") &&
         !strstr(jobs->target, "ilp32") && (!order || strcmp(order, "-mlittle-endian") == 0) &&
         (!abi || strcmp(abi, "-mabi=lp64") == 0) &&
         !command_find(&jobs->linker,
                       "aarch64linuxb aarch64linux32* -maarch64linuxb -maarch64linux32*");
}

const char *machine_obstacle(const struct command *job) {
  /* Gates take x16 and x17 to be free. */
  return command_find(
      job,
      "-ffixed-x16 -ffixed-x17 -fcall-saved-x16 -fcall-saved-x17 -enable-ipra " SPLIT_FUNCTIONS);
}

/* Under -Oz, Clang would move prologues and epilogues out into functions of their own. */
void machine_add_clang_flags(struct command *command, const struct jobs *jobs) {
  if (!command_find(&jobs->compiler, "-enable-machine-outliner"))
    command_add(command, "-mno-outline");
}

/* Clang writes no directive for those. */
void machine_add_all_features(struct command *assembler, long clang_version) {
  struct command features = {0};
  command_add_split(&features,
                    clang_version < FIRST_CLANG_WITH_ALL ? FEATURES_OF_CLANG_14 : "+all");
  ARRAY_FOR_EACH (feature, features.words, features.count) {
    command_add(assembler, "-target-feature");
    command_add(assembler, *feature);
  }
}
